package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/bazel/checkin"
	"github.com/gpuci/gpuci/internal/testrun/bazel/lookup"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const label = "//a:b"

// rig is a gate for one test with no GPU. The test plays Bazel, the engine and the wrapper.
type rig struct {
	*gate
	t      *testing.T
	folder string
}

func newRig(t *testing.T) *rig {
	// No socket address could hold this path.
	r := &rig{newGate(execute.Open(execute.Options{}), []string{label}, 2), t, filepath.Join(t.TempDir(), strings.Repeat("long", 30))}
	if err := os.Mkdir(r.folder, 0o777); err != nil {
		t.Fatal(err)
	}
	listener, err := checkin.Listen(r.folder)
	if err != nil {
		t.Fatal(err)
	}
	go r.serve(listener)
	go r.feed.run(t.Context().Done())
	t.Cleanup(func() { _ = listener.Close(); r.feed.close() })
	return r
}

// ask makes a lookup, and reports whether the engine was asked for a turn before it was answered.
func (r *rig) ask(digest string) (held bool, answered chan struct{}) {
	answered = make(chan struct{})
	go func() { r.hold(r.t.Context(), "@@"+label, digest); close(answered) }()
	select {
	case <-answered:
		return false, answered
	case <-r.feed.out:
		return true, answered
	}
}

func (r *rig) giveTurn() (ended chan struct{}) {
	ended = make(chan struct{})
	go func() {
		defer close(ended)
		attempt := &runner.Attempt{Test: &suite.Test{Name: label}, Placement: execute.Test{Need: execute.Need{Group: record.CPU}}}
		if _, err := r.Start(r.t.Context(), attempt); err != nil {
			r.t.Error(err)
		}
	}()
	return ended
}

// runProcess checks in and leaves, and reports whether the gate placed the process.
func (r *rig) runProcess(writesXML bool) bool {
	conn, err := checkin.Dial(r.folder)
	if err != nil {
		r.t.Fatal(err)
	}
	defer conn.Close()
	var grant checkin.Grant
	if conn.Ask(checkin.Hello{Test: label}, &grant) != nil || conn.Ask(checkin.Ending{WroteXML: writesXML}, new(*record.Record)) != nil {
		r.t.Fatal("the gate did not answer")
	}
	return grant.CPU
}

func TestShardsAndAttemptsWaitButReportsDoNot(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		digest             string
		isProcess, withXML bool
	}{{"shard 1", true, true}, {"shard 2", true, false}, {"report", false, false}, {"shard 2", true, false}, {"shard 2", true, true}, {"report", false, false}} {
		held, answered := r.ask(step.digest)
		if held != step.isProcess {
			t.Fatalf("%+v: held is %t", step, held)
		}
		if held {
			ended := r.giveTurn()
			<-answered
			if isClosed(ended) || !r.runProcess(step.withXML) {
				t.Fatalf("%+v ran outside its turn", step)
			}
			<-ended
		}
	}
	if r.runProcess(true) {
		t.Error("a process that made no lookup was not sent to the ledger")
	}
}

func TestTheGateOpensIfNoWrapperReachesIt(t *testing.T) {
	r := newRig(t)
	r.claimPatience = time.Millisecond
	r.ask("shard 1")
	_, second := r.ask("shard 2")
	<-r.giveTurn()
	<-second
	if held, _ := r.ask("shard 3"); held {
		t.Error("a later lookup was held")
	}
}

func TestPlan(t *testing.T) {
	netrc := filepath.Join(t.TempDir(), "netrc")
	if err := os.WriteFile(netrc, []byte("machine private.test login a password b\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NETRC", netrc)
	for options, want := range map[string]plan{
		"--remote_executor=grpc://farm.test":                                {remote: true},
		"--remote_executor=farm.test --remote_executor= --remote_cache=":    {},
		"--remote_cache=cache.test:9 --remote_header=a=b":                   {upstream: lookup.Upstream{Address: "cache.test:9", TLS: true, Timeout: time.Minute}},
		"--remote_cache=grpc://cache.test --remote_timeout=5":               {upstream: lookup.Upstream{Address: "cache.test:80", Timeout: 5 * time.Second}},
		"--remote_cache=https://cache.test":                                 {aside: "gRPC"},
		"--remote_cache=grpcs://private.test:443":                           {aside: ".netrc"},
		"--remote_cache=grpcs://cache.test --google_default_credentials":    {aside: "google_default_credentials"},
		"--remote_cache=grpcs://cache.test --credential_helper=/bin/helper": {aside: "credential_helper"},
		"--runs_per_test=3": {aside: "runs_per_test"},
	} {
		got := planFor(strings.Fields(options))
		if got.remote != want.remote || got.upstream != want.upstream || !strings.Contains(got.aside, want.aside) || (got.aside == "") != (want.aside == "") {
			t.Errorf("%s: got %+v, want %+v", options, got, want)
		}
	}
}

func TestTheProjectsRunUnderIsKept(t *testing.T) {
	for own, want := range map[string]string{
		"":                      `--run_under="/my tools/gpuci" wrap --`,
		"valgrind -q":           `--run_under="/my tools/gpuci" wrap -- valgrind -q`,
		"@gpuci//:wrapper":      "",
		"//tools/wrapper":       "refused",
		"//:wrapper":            "refused",
		"@gpuci//tools/wrapper": "",
		"/opt/gpuci-wrapper --": "",
		"//build:slots":         "refused",
		"//tools/wrapper:asan":  "refused",
		"//:wrapper.sh":         "refused",
	} {
		flags, err := wrapperFlags(&bazel.Survey{Options: bazel.Options{"--run_under=" + own}, Workspace: "_main"}, []string{"/my tools/gpuci", "wrap"}, nil)
		got := strings.Join(slices.DeleteFunc(flags, func(flag string) bool { return !strings.HasPrefix(flag, "--run_under") }), "")
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("--run_under=%s: got %q, want %q", own, got, want)
		}
	}
	if !isWrapper("//tools/wrapper", "gpuci") {
		t.Error("gpuci's own workspace does not know its wrapper")
	}
}
