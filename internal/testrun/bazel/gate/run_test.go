package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// scripted returns a session whose Bazel is a shell script, which finds its event file in $events.
func scripted(script string, options ...string) *session {
	script = `for word; do case $word in --build_event_json_file=*) events=${word#*=};; esac; done; ` + script
	return &session{Command: Command{
		Client: bazel.Client{Command: []string{"sh", "-c", script}},
		Survey: &bazel.Survey{Options: options, Flags: options, Patterns: []string{"//..."}},
		Notice: func(string) {},
	}}
}

func TestAFailureInOneConfigurationIsConfirmed(t *testing.T) {
	s := scripted(`printf '{"id":{"testSummary":{"label":"//a:b"}},"testSummary":{"overallStatus":"%s"}}\n' FAILED PASSED >"$events"; exit 3`)
	if outcome, err := s.confirm(t.Context(), &test{label: label}); outcome.Verdict != suite.Failed || err != nil {
		t.Errorf("got %+v, %v; want a failure", outcome, err)
	}
}

func TestKeepGoingDoesNotHideABrokenPackage(t *testing.T) {
	const listing = `echo '{"id":{"pattern":{"pattern":["//..."]}},"expanded":{}}' >"$events"; exit 1`
	if err := scripted(listing, "--keep_going").findBrokenPackage(t.Context()); err != nil {
		t.Errorf("a sound workspace gave %v", err)
	}
	broken := scripted(`case $* in *--nokeep_going*) echo syntax error; exit 1;; esac; `+listing, "--keep_going")
	if err := broken.findBrokenPackage(t.Context()); err == nil || !strings.Contains(err.Error(), "syntax error") {
		t.Errorf("a broken package gave %v", err)
	}
}

func TestTheWaitForAnotherGateIsAnnouncedAndCanBeInterrupted(t *testing.T) {
	s, folder := scripted(""), t.TempDir()
	release, err := s.lock(t.Context(), folder)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.Notice = func(string) { interrupt() }
	if _, err := s.lock(ctx, folder); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interrupt", err)
	}
}

func TestSettingsThatOnlyTheTestsGet(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	t.Setenv("GPUCI_STATE_DIR", "")
	for options, want := range map[string][]string{
		"--test_env=CUDA_VISIBLE_DEVICES=0 --test_env=OTHER=1":              nil,
		"--test_env=CUDA_VISIBLE_DEVICES=1 --test_env=CUDA_VISIBLE_DEVICES": nil,
		"--test_env=CUDA_VISIBLE_DEVICES=1 --test_env=GPUCI_STATE_DIR=/a":   {"CUDA_VISIBLE_DEVICES=1", "GPUCI_STATE_DIR=/a"},
	} {
		if got := unsharedSettings(strings.Fields(options)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
}
