package gate

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/bazel/lookup"
)

// plan is how the gate fits in with a project's own Bazel options.
type plan struct {
	remote   bool   // The tests do not run on this machine, or gpuci is turned off.
	aside    string // Why the gate holds no lookup, or "".
	upstream lookup.Upstream
}

func planFor(options bazel.Options) plan {
	if options.On("remote_executor") {
		return plan{remote: true}
	}
	var p plan
	if address := cmp.Or(options.Value("remote_cache"), options.Value("remote_http_cache")); address != "" {
		p.upstream, p.aside = upstreamOf(address, options)
	}
	if runs := options.Value("runs_per_test"); runs != "" && runs != "1" {
		p.aside = "with --runs_per_test Bazel does not ask before it starts a test"
	}
	return p
}

// unforwardable are the flags with which Bazel reaches a cache in a way that the gate cannot repeat.
var unforwardable = []string{
	"credential_helper", "experimental_credential_helper", "google_default_credentials", "google_credentials", "auth_enabled", "auth_credentials",
	"tls_certificate", "tls_client_certificate", "tls_authority_override", "remote_proxy",
}

// upstreamOf describes a project's remote cache, or says why the gate cannot forward to it.
func upstreamOf(address string, options bazel.Options) (_ lookup.Upstream, obstacle string) {
	if i := slices.IndexFunc(unforwardable, options.On); i >= 0 {
		return lookup.Upstream{}, "it cannot reach the remote cache with --" + unforwardable[i]
	}
	if options.Off("remote_accept_cached") {
		return lookup.Upstream{}, "with --noremote_accept_cached Bazel does not ask before it starts a test"
	}
	upstream := lookup.Upstream{Address: address, Timeout: remoteTimeout(options.Value("remote_timeout"))}
	if strings.HasPrefix(address, "unix:") {
		return upstream, ""
	}
	scheme, host, found := strings.Cut(address, "://")
	if !found {
		scheme, host = "grpcs", address
	}
	if scheme != "grpc" && scheme != "grpcs" {
		return lookup.Upstream{}, "it can forward only to a gRPC remote cache"
	}
	upstream.Address, upstream.TLS = strings.TrimSuffix(host, "/"), scheme == "grpcs"
	name, _, err := net.SplitHostPort(upstream.Address)
	if err != nil {
		name = upstream.Address
		if !upstream.TLS {
			upstream.Address += ":80" // Bazel's default. Go's is 443, also without TLS.
		}
	}
	if strings.Contains(host, "@") || inNetrc(name) {
		return lookup.Upstream{}, "it cannot reach the remote cache with a password from .netrc or its address"
	}
	return upstream, ""
}

// remoteTimeout reads --remote_timeout, which is in seconds unless it has a unit.
func remoteTimeout(text string) time.Duration {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	if timeout, err := time.ParseDuration(text); err == nil {
		return timeout
	}
	return time.Minute // Bazel's default.
}

// inNetrc reports whether Bazel may find a password for a host in the user's .netrc.
func inNetrc(host string) bool {
	text, _ := os.ReadFile(cmp.Or(os.Getenv("NETRC"), filepath.Join(os.Getenv("HOME"), ".netrc")))
	words := strings.Fields(string(text))
	return slices.Contains(words, host) || slices.Contains(words, "default")
}

var wrapperPattern = regexp.MustCompile(`gpuci-wrapper|gpuci['"]? wrap\b|^@\S*gpuci\S*//(tools/wrapper(:wrapper)?|:wrapper)(['"\s]|$)|/wrapper_/wrapper\b`)

// isWrapper reports whether a --run_under starts gpuci's wrapper, by a label or a path. A label with no
// repository is the workspace's own target, and so is that wrapper only in gpuci's workspace.
func isWrapper(runUnder, workspace string) bool {
	if runUnder = strings.TrimLeft(runUnder, `'"`); strings.HasPrefix(runUnder, "//") && workspace == "gpuci" {
		runUnder = "@gpuci" + runUnder
	}
	return wrapperPattern.MatchString(runUnder)
}

// wrapperFlags put the tests under the wrapper. They leave alone what the project has set up itself, so
// that its plain `bazel test` shares cached results with this one.
func wrapperFlags(survey *bazel.Survey, wrapper, settings []string) ([]string, error) {
	options := survey.Options
	flags, err := bazel.SandboxFlags(wrapper[0])
	if err != nil {
		return nil, err
	}
	for _, setting := range settings {
		flags = append(flags, "--test_env="+setting)
	}
	flags = slices.DeleteFunc(flags, func(flag string) bool {
		if setting, is := strings.CutPrefix(flag, "--test_env="); is {
			name, _, _ := strings.Cut(setting, "=")
			return slices.ContainsFunc(options.Values("test_env"), func(own string) bool { return own == name || strings.HasPrefix(own, name+"=") })
		}
		return slices.Contains(options, flag)
	})
	// Bazel 7 would fail each test that leaves a record, on a machine with no zip program.
	if options.Value("zip_undeclared_test_outputs") == "" {
		flags = append(flags, "--nozip_undeclared_test_outputs")
	}
	switch own := strings.TrimSpace(options.Value("run_under")); {
	case isWrapper(own, survey.Workspace):
		return flags, nil
	case strings.HasPrefix(own, "//") || strings.HasPrefix(own, "@"):
		return nil, errors.New("Bazel takes only one target for --run_under, and it is " + own + ": remove it, or make it @gpuci//:wrapper")
	default:
		return append(flags, "--run_under="+strings.TrimSpace(bazel.Quote(wrapper...)+" -- "+own)), nil
	}
}

// reportFlags name files that a Bazel command writes anew.
var reportFlags = []string{
	"build_event_binary_file", "build_event_text_file", "execution_log_binary_file", "execution_log_compact_file", "execution_log_json_file",
	"experimental_execution_log_compact_file", "explain", "memory_profile", "profile", "starlark_cpu_profile",
}

// divertReports returns the flags that make a further command write the project's reports to a folder,
// and leave those of the main command as they are.
func divertReports(options bazel.Options, folder string) (flags []string) {
	for _, name := range reportFlags {
		if options.On(name) {
			flags = append(flags, "--"+name+"="+filepath.Join(folder, name))
		}
	}
	return flags
}

// unsharedSettings returns the project's --test_env values that choose the cards or the ledger, and that
// differ from those of this process.
func unsharedSettings(options bazel.Options) []string {
	var settings []string
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "GPUCI_STATE_DIR"} {
		own := name + "=" + os.Getenv(name)
		last := own
		for _, setting := range options.Values("test_env") {
			if setting == name {
				last = own
			} else if strings.HasPrefix(setting, name+"=") {
				last = setting
			}
		}
		if last != own {
			settings = append(settings, last)
		}
	}
	return settings
}

// lookupFlags make Bazel ask the gate at a socket before it starts a test.
func (p plan) lookupFlags(options bazel.Options, socket string, tests, jobs int) []string {
	flags := []string{
		"--remote_cache=unix:" + socket, "--remote_timeout=86400",
		// Each waiting process holds a job, and the shards are not counted yet.
		fmt.Sprint("--jobs=", min(max(4*tests, 200), 2000)),
		// This sets aside the tests' resource tags and their one core each. It leaves room for tests that
		// have ended, and whose sandboxes are being removed.
		fmt.Sprint("--local_test_jobs=", jobs+4),
	}
	switch {
	case p.upstream.Address == "":
		flags = append(flags, "--noremote_upload_local_results", "--remote_accept_cached", "--experimental_build_event_upload_strategy=local")
	case options.Value("remote_bytestream_uri_prefix") == "":
		// Build events name files by the cache that holds them.
		prefix := strings.TrimSuffix(p.upstream.Address+"/"+options.Value("remote_instance_name"), "/")
		flags = append(flags, "--remote_bytestream_uri_prefix="+prefix)
	}
	if options.Off("cache_test_results") {
		// Bazel would make no lookup. A variable that no earlier run had also makes every test run.
		flags = append(flags, "--cache_test_results=auto", "--test_env=GPUCI_RUN="+rand.Text())
	}
	return flags
}
