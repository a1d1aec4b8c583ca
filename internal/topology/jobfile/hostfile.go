package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// A hostfile has one host on each line, in any of these forms:
//
//	node1 slots=8   Open MPI and DeepSpeed
//	node1:8         MPICH and Intel MPI
//	node1           all of them but DeepSpeed; each repeat of the line adds a slot

// host is one machine of a hostfile.
type host struct {
	name  string
	slots int // 0 if its only line gives none
	line  int
	// exclusive says that the line uses slots=. Launchers then refuse a second line for the host.
	exclusive bool
}

var (
	hostName     = regexp.MustCompile(`^[\pL\d_][\pL\d_.-]*$`)
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
)

// LoadHostfile returns the machines of an MPI or DeepSpeed hostfile, each a copy
// of like. A RanksPerNode in like overrides the slots, as mpirun's -N does.
func LoadHostfile(path string, like placement.Machine) ([]*placement.Machine, error) {
	name, text, err := read(smallFile, path)
	if err != nil {
		return nil, err
	}
	hosts, err := parseHosts(name, string(text))
	if err != nil {
		return nil, err
	}
	var machines []*placement.Machine
	for _, h := range hosts {
		// Equal neighbours are one machine, so that they share one analysis.
		if slots := cmp.Or(like.RanksPerNode, h.slots); len(machines) == 0 || machines[len(machines)-1].RanksPerNode != slots {
			m := like
			m.Hosts, m.Count, m.RanksPerNode = nil, 0, slots
			machines = append(machines, &m)
		}
		last := machines[len(machines)-1]
		last.Hosts, last.Count = append(last.Hosts, h.name), last.Count+1
	}
	return machines, nil
}

func parseHosts(path, text string) ([]*host, error) {
	var hosts []*host
	byName, number := map[string]*host{}, 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(spacedEquals.ReplaceAllString(line, "="))
		if len(words) == 0 || strings.HasPrefix(words[0], "```") {
			continue
		}
		h, err := parseHost(words)
		if err != nil {
			return nil, &document.Error{Path: path, Line: number, Err: err}
		}
		switch earlier := byName[h.name]; {
		case h.exclusive && h.slots == 0:
		case earlier == nil:
			h.line, byName[h.name], hosts = number, h, append(hosts, h)
		case earlier.exclusive || h.exclusive:
			return nil, document.Errorf(path, number, "%s is repeated from line %d, which Open MPI and DeepSpeed refuse beside slots=", h.name, earlier.line)
		default:
			earlier.slots = min(max(earlier.slots, 1)+max(h.slots, 1), ranks.MaxWorld)
		}
	}
	if len(hosts) == 0 {
		return nil, document.Errorf(path, 1, "no hosts here: write a line such as `node1 slots=8` for each")
	}
	return hosts, nil
}

func parseHost(words []string) (*host, error) {
	h := &host{name: words[0][strings.LastIndex(words[0], "@")+1:]}
	var slots, most string
	if _, err := netip.ParseAddr(h.name); err != nil {
		var rest string
		h.name, rest, _ = strings.Cut(h.name, ":")
		slots, _, _ = strings.Cut(rest, ":") // Intel MPI allows options after the count.
		if !hostName.MatchString(h.name) {
			return nil, errors.New("expected a host's name, as in `node1 slots=8` or `node1:8`")
		}
	}
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); {
		case value == "":
			return nil, fmt.Errorf("expected slots=N after the host, not %.40q", word)
		case key == "slots", key == "cpu", key == "count":
			slots, h.exclusive = value, true
		case key == "max_slots", key == "max-slots":
			most = value
		case key != "port" && key != "username" && key != "user" && key != "ifhn" && key != "binding":
			return nil, fmt.Errorf("%.40q is not a key of a hostfile: write slots=N", key)
		}
	}
	if slots = cmp.Or(slots, most); slots != "" {
		n, err := strconv.Atoi(slots)
		if err != nil || n < 0 || n == 0 && !h.exclusive || n > ranks.MaxWorld {
			return nil, fmt.Errorf("%.40q is not a number of slots from 1 to %d", slots, ranks.MaxWorld)
		}
		h.slots = n
	}
	return h, nil
}
