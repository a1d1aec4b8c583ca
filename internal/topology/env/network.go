package env

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// A job on GPUs is taken to use NCCL, so a setting that NCCL cannot work with is
// an error. It may never create a Gloo group, so Gloo's findings are warnings.

const (
	ncclInterfaces = "NCCL_SOCKET_IFNAME"
	glooInterfaces = "GLOO_SOCKET_IFNAME"
)

// ncclNumbers are read as whole numbers. NCCL silently keeps its default for any other text.
var ncclNumbers = []string{
	"NCCL_IB_DISABLE", "NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE", "NCCL_CUMEM_ENABLE", "NCCL_NVLS_ENABLE", "NCCL_MNNVL_ENABLE",
	"NCCL_COLLNET_ENABLE", "NCCL_CROSS_NIC", "NCCL_BUFFSIZE", "NCCL_NTHREADS",
}

// ncclChoices are the words that some of NCCL's settings take.
var ncclChoices = map[string][]string{
	"NCCL_ALGO":          {"ring", "tree", "collnet", "collnetchain", "collnetdirect", "nvls", "nvlstree", "pat"},
	"NCCL_PROTO":         {"ll", "ll128", "simple"},
	"NCCL_SOCKET_FAMILY": {"af_inet", "af_inet6"},
}

// ncclSelections pick among alternatives, so ranks with no choice in common cannot communicate.
var ncclSelections = []string{"NCCL_ALGO", "NCCL_PROTO", "NCCL_SOCKET_FAMILY", "NCCL_NET"}

// networkNames are the settings that are read. All but the interfaces must agree between ranks.
var networkNames = slices.Concat(ncclSelections, ncclNumbers, []string{ncclInterfaces, glooInterfaces})

func (r *reader) checkNetwork() {
	r.network = map[string]string{}
	for _, name := range networkNames {
		if value := strings.TrimSpace(r.vars[name]); value != "" {
			r.network[name] = value
		}
	}
	for _, name := range ncclNumbers {
		if n, err := strconv.ParseInt(r.network[name], 0, 64); err == nil {
			r.network[name] = strconv.FormatInt(n, 10)
		} else if value := r.network[name]; value != "" {
			r.warn(finding.BadValue, name, "Set it to a whole number, such as 0 or 1.", "%s is %.40q, but NCCL reads only a number", name, value)
		}
	}
	for _, name := range ncclSelections {
		r.checkChoices(name)
	}
	if strings.EqualFold(r.network["NCCL_NET"], "IB") && r.network["NCCL_IB_DISABLE"] == "1" {
		r.ncclFails(finding.NetworkSetting, "NCCL_NET", "Unset one of the two.", "NCCL_NET demands InfiniBand, but NCCL_IB_DISABLE turns it off")
	}
	r.checkNCCLInterfaces()
	r.checkGlooInterfaces()
}

// ncclFails reports what stops NCCL. A lone process may never call it.
func (r *reader) ncclFails(code finding.Code, variable, remedy, format string, args ...any) {
	if r.WorkerNum > 1 || r.NodeNum > 1 || r.LocalSize > 1 {
		r.fail(code, variable, remedy, format, args...)
	} else {
		r.warn(code, variable, remedy, format, args...)
	}
}

// checkChoices reads a value such as "ring,tree" or "^LL128;allreduce:LL128".
func (r *reader) checkChoices(name string) {
	value, choices := strings.ToLower(r.network[name]), ncclChoices[name]
	if value == "" || choices == nil {
		return
	}
	for part := range strings.SplitSeq(value, ";") {
		list, excludes := strings.CutPrefix(part[strings.Index(part, ":")+1:], "^")
		words := commaList(list)
		if i := slices.IndexFunc(words, func(word string) bool { return !slices.Contains(choices, word) }); i >= 0 {
			r.warn(finding.BadValue, name, "Choose from "+strings.ToUpper(strings.Join(choices, ", "))+".",
				"%s names %.40q, which NCCL refuses or ignores, depending on its release", name, words[i])
			return
		}
		if excludes && part == value && !slices.ContainsFunc(choices, func(choice string) bool { return !slices.Contains(words, choice) }) {
			r.ncclFails(finding.NetworkSetting, name, "Unset it.", "%s excludes every choice that NCCL has", name)
		}
	}
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' })
}

// interfaceFilter is a value of NCCL_SOCKET_IFNAME: a list of prefixes, after an
// optional ^ that excludes them and an optional = that makes them whole names.
type interfaceFilter struct {
	names           []string
	excludes, exact bool
}

func parseInterfaceFilter(text string) interfaceFilter {
	var f interfaceFilter
	text, f.excludes = strings.CutPrefix(text, "^")
	text, f.exact = strings.CutPrefix(text, "=")
	for _, entry := range commaList(text) {
		name, _, _ := strings.Cut(entry, ":") // NCCL allows a port after each name.
		f.names = append(f.names, name)
	}
	return f
}

func (f interfaceFilter) allows(name string) bool {
	return f.excludes != slices.ContainsFunc(f.names, func(entry string) bool { return entry == name || !f.exact && strings.HasPrefix(name, entry) })
}

func (f interfaceFilter) allowsOnlyLoopback() bool {
	return !f.excludes && len(f.names) > 0 && !slices.ContainsFunc(f.names, func(name string) bool { return name != "lo" })
}

// interfaces returns the machine's network interfaces, or none if they are not known.
func (r *reader) interfaces() []string {
	if r.options.Hardware == nil {
		return nil
	}
	return r.options.Hardware.Interfaces
}

func (r *reader) checkNCCLInterfaces() {
	value := r.network[ncclInterfaces]
	filter := parseInterfaceFilter(value)
	switch have := r.interfaces(); {
	case len(filter.names) == 0:
	case len(have) > 0 && !slices.ContainsFunc(have, filter.allows):
		r.ncclFails(finding.NetworkSetting, ncclInterfaces, "Name an interface of this machine, or unset it.",
			"%s is %.60q, which matches none of the interfaces that are up here (%s), so NCCL cannot start", ncclInterfaces, value, phrase.List(have))
	case strings.ContainsAny(value, " \t\"'$;"):
		r.warn(finding.BadValue, ncclInterfaces, "List the interfaces with commas alone between them.",
			"%s is %.60q, but no interface has a space, a quote or such a sign in its name", ncclInterfaces, value)
	}
}

// glooNames returns Gloo's interfaces. PyTorch ignores a value of one character.
func (p *Process) glooNames() []string {
	if value := p.network[glooInterfaces]; len(value) > 1 {
		return strings.Split(value, ",")
	}
	return nil
}

func (r *reader) checkGlooInterfaces() {
	for _, name := range r.glooNames() {
		if strings.ContainsAny(name, "^= \t\"'$;") || len(r.interfaces()) > 0 && name != "" && !slices.Contains(r.interfaces(), name) {
			r.warn(finding.NetworkSetting, glooInterfaces, "List whole names of this machine's interfaces: unlike NCCL, Gloo takes no prefix, ^ or =.",
				"%s names %.40q, which is not an interface here, so no Gloo group can start", glooInterfaces, name)
			return
		}
	}
}

// compareNetwork finds settings that differ where NCCL and Gloo assume that they
// agree. The interfaces' names may differ from host to host.
func (j *Job) compareNetwork() {
	const remedy = "Set it in every process or in none: mpirun needs -x for that, and DeepSpeed its .deepspeed_env file."
	for _, name := range slices.Concat(ncclSelections, ncclNumbers) {
		severity := finding.Warning // A process with no setting may get one from nccl.conf.
		if slices.Contains(ncclSelections, name) && j.haveNothingInCommon(name) {
			severity = finding.Error
		}
		j.agree(severity, finding.NetworkMismatch, name, name, remedy, func(p *Process) string { return p.setting(name) })
	}
	j.agree(finding.Warning, finding.NetworkMismatch, glooInterfaces, "the number of interfaces in "+glooInterfaces, "List as many interfaces in every process.",
		func(p *Process) string { return strconv.Itoa(max(1, len(p.glooNames()))) })
}

// setting spells one of NCCL's settings so that equal meanings have equal text.
func (p *Process) setting(name string) string {
	value := p.network[name]
	if value == "" && strings.HasSuffix(name, "_DISABLE") {
		return "0"
	}
	if value == "" {
		return "unset"
	}
	words := commaList(strings.ToLower(value[:min(len(value), 80)]))
	if !strings.ContainsAny(value, "^;:") {
		slices.Sort(words)
	}
	return strings.Join(words, ",")
}

// haveNothingInCommon reports whether the processes that list plain choices share none.
func (j *Job) haveNothingInCommon(name string) bool {
	var common []string
	for _, p := range j.Processes {
		value := strings.ToLower(p.network[name])
		words := commaList(value)
		if len(words) == 0 || strings.ContainsAny(value, "^;:") {
			continue
		}
		if common == nil {
			common = words
		} else if common = slices.DeleteFunc(common, func(word string) bool { return !slices.Contains(words, word) }); len(common) == 0 {
			return true
		}
	}
	return false
}
