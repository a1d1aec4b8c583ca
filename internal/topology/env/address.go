package env

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// master reads the address at which the processes meet, from two variables.
func (r *reader) master(address, port string) {
	r.names.master, r.names.port = address, port
	r.masterHost = strings.TrimSpace(r.vars[address])
	if r.WorkerNum != 1 || r.parseNumber(port) != 0 { // A lone process can take any free port.
		r.masterPort = r.port(port)
	}
	if r.has(address) && !isHost(r.masterHost) {
		r.fail(finding.BadValue, address, "Set it to one host name or address, with no scheme or port.",
			"%s is %s, which is not a host", address, quoteAddress(r.masterHost))
		r.masterHost = ""
	}
	if r.masterHost != "" {
		r.Master = r.masterHost + ":" + r.masterPort.String()
	}
}

// rendezvous reads the same address from one variable, as HOST or HOST:PORT.
func (r *reader) rendezvous(name string) {
	r.names.master, r.names.port = name, name
	text := strings.TrimSpace(r.vars[name])
	if _, rest, hasScheme := strings.Cut(text, "://"); hasScheme && name == paddleMaster {
		text = rest
	}
	if isHost(text) {
		r.masterHost, r.Master = text, text
		return
	}
	host := hostOf(text)
	port, err := strconv.ParseUint(strings.TrimPrefix(text[len(host):], ":"), 10, 16)
	if err != nil || !isHost(host) {
		r.fail(finding.BadValue, name, "Write HOST or HOST:PORT.", "%s is %s, which is not an address", name, quoteAddress(text))
		return
	}
	r.masterHost, r.masterPort, r.Master = host, Number(port), text
}

func (r *reader) port(name string) Number {
	port := r.number(name)
	if port.Known() && (port < 1 || port > 65535) {
		r.fail(finding.BadValue, name, "Choose a port from 1024 to 65535.", "%s is %d, which is not a port", name, port)
		return Unknown
	}
	return port
}

// endpoints reads a list as Paddle does: every comma starts an entry.
func (r *reader) endpoints(name string) []string {
	if !r.has(name) {
		return []string{}
	}
	list := strings.Split(r.vars[name], ",")
	place := make(map[string]int, len(list))
	var badSeen, repeatSeen bool
	for i, endpoint := range list {
		earlier, repeated := place[endpoint]
		switch {
		case !isEndpoint(endpoint):
			if !badSeen {
				r.badEndpoint(name, endpoint, i, len(list))
			}
			badSeen, list[i] = true, withoutUser(endpoint)
		case repeated && !repeatSeen:
			repeatSeen = true
			r.fail(finding.DuplicateAddress, name, "Give each process a port of its own.",
				"%s lists %s twice, as entries %d and %d: only one process can listen there", name, endpoint, earlier, i)
		}
		place[endpoint] = i
	}
	return list
}

func (r *reader) badEndpoint(name, endpoint string, index, count int) {
	if endpoint == "" {
		r.fail(finding.BadValue, name, "Remove the trailing or doubled comma, or unset an empty list.",
			"entry %d of %s is empty, but Paddle counts it, and so expects %s", index, name, phrase.Plural(count, "process"))
		return
	}
	r.fail(finding.BadValue, name, "Write HOST:PORT entries with commas between them, and no spaces.",
		"entry %d of %s is %s, which is not HOST:PORT", index, name, quoteAddress(endpoint))
}

// withoutUser hides the user and password of what was meant as a URL.
func withoutUser(address string) string {
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		return "..." + address[at:]
	}
	return address
}

func quoteAddress(address string) string {
	address = withoutUser(address)
	return strconv.Quote(address[:min(len(address), 80)])
}

func isEndpoint(endpoint string) bool {
	host := hostOf(endpoint)
	port, err := strconv.ParseUint(strings.TrimPrefix(endpoint[len(host):], ":"), 10, 16)
	return isHost(host) && err == nil && port > 0
}

func hostOf(endpoint string) string {
	if colon := strings.LastIndexByte(endpoint, ':'); colon >= 0 {
		return endpoint[:colon]
	}
	return endpoint
}

func isHost(host string) bool {
	if strings.Contains(host, ":") {
		_, err := netip.ParseAddr(strings.Trim(host, "[]"))
		return err == nil
	}
	return host != "" && !strings.ContainsFunc(host, func(c rune) bool {
		return c != '.' && c != '-' && c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

// isLoopback reports whether a connection to the host stays on the machine.
func isLoopback(host string) bool {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	return strings.EqualFold(host, "localhost") || strings.EqualFold(host, "localhost.localdomain")
}

// sameHost returns one spelling for a host, so that hosts can be compared as text.
func sameHost(host string) string {
	if isLoopback(host) {
		return "localhost"
	}
	return strings.ToLower(host)
}

// isAddress reports whether the host is given by number.
func isAddress(host string) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil
}
