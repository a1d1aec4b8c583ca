package bazel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// fake returns a client whose Bazel is a shell script. In it, $events is the build event file and
// $targets the file of patterns. internal/cmd/profiler tests this package against the real Bazel.
func fake(script string) Client {
	const arguments = `for word; do case $word in --build_event_json_file=*) events=${word#*=};; --target_pattern_file=*) targets=${word#*=};; esac; done`
	return Client{Command: []string{"sh", "-c", arguments + "\n" + script, "bazel"}}
}

// emit returns the script that writes events.
func emit(events ...string) string {
	return "cat >>$events <<'END'\n" + strings.Join(events, "\n") + "\nEND\n"
}

func configured(label, size string) string {
	return fmt.Sprintf(`{"id":{"targetConfigured":{"label":%q}},"configured":{"testSize":%q}}`, label, size)
}

func aborted(label, reason string) string {
	return fmt.Sprintf(`{"id":{"targetCompleted":{"label":%q}},"aborted":{"reason":%q}}`, label, reason)
}

const (
	lastMessage = `{"lastMessage":true}`
	summary     = `{"id":{"testSummary":{"label":"//a:a"}},"testSummary":{}}`
)

func TestListLeavesOutWhatWouldNotRun(t *testing.T) {
	script := emit(configured("@@//b:b", "SMALL"), configured("@@other+//a:a", "LARGE"), configured("//b:b", "SMALL"), configured("//a:library", ""),
		configured("//a:incompatible", "SMALL"), aborted("//a:incompatible", "SKIPPED"), aborted("//b:b", "NO_BUILD"), lastMessage)
	got, err := fake(script+"exit 1").List(t.Context(), nil, []string{"//..."})
	if diff := cmp.Diff([]string{"//b:b", "@other+//a:a"}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestListFailsWithBazelsWords(t *testing.T) {
	one := configured("//a:a", "SMALL")
	for name, script := range map[string]string{
		"a broken target":    emit(one, aborted("//b:b", "ANALYSIS_FAILURE"), lastMessage) + "exit 1",
		"an unfinished list": emit(one) + "exit 1",
		"a crash":            emit(one, lastMessage) + "exit 37",
		"no events":          "exit 2",
	} {
		if labels, err := fake("echo the cause >&2\n"+script).List(t.Context(), nil, []string{"//..."}); !strings.Contains(fmt.Sprint(err), "the cause") {
			t.Errorf("%s: got %q and %v", name, labels, err)
		}
	}
}

func TestRunsArriveWhileBazelIsAtWork(t *testing.T) {
	dir := t.TempDir()
	log, archive, heard := filepath.Join(dir, "a b.log"), filepath.Join(dir, "100%25.zip"), filepath.Join(dir, "heard")
	if err := errors.Join(os.WriteFile(log, nil, 0o666), os.WriteFile(archive, nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	result := fmt.Sprintf(`{"id":{"testResult":{"label":"//a:a","run":2,"shard":3}},"testResult":{"status":"FAILED",`+
		`"testAttemptStart":"2026-01-01T00:00:00Z","testAttemptDuration":"1.500s","testActionOutput":[{"name":"test.log","uri":"file://%s/a%%20b.log"},`+
		`{"name":"test.xml","uri":"bytestream://cache/1"},{"name":"test.outputs__outputs.zip","uri":"file://%s"},`+
		`{"name":"test.outputs_manifest__MANIFEST","uri":"file://%s"}]}}`, dir, archive, log)
	client := fake(emit(result, summary) + fmt.Sprintf("until [ -e '%s' ]; do sleep 0.01; done; exit 3", heard))
	got := map[string][]Run{}
	err := client.Test(t.Context(), nil, []string{"//a:a"}, func(label string, runs []Run) error {
		got[label] = runs
		return os.WriteFile(heard, nil, 0o666)
	})
	want := map[string][]Run{"//a:a": {{
		Number: 2, Shard: 3, Status: "FAILED", Start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Duration: 1500 * time.Millisecond,
		Log: log, Outputs: []string{archive},
	}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestBazelIsInterruptedWhenItsCallerStops(t *testing.T) {
	refused := errors.New("refused")
	for _, want := range []error{refused, context.Canceled} {
		var log strings.Builder
		client := fake("trap 'echo interrupted; exit 8' INT\n" + emit(summary) + "while :; do sleep 0.01; done")
		client.Log = &log
		ctx, cancel := context.WithCancel(t.Context())
		err := client.Test(ctx, nil, []string{"//a:a"}, func(string, []Run) error {
			if errors.Is(want, refused) {
				return refused
			}
			cancel()
			return nil
		})
		cancel()
		if !errors.Is(err, want) || log.String() != "interrupted\n" {
			t.Errorf("got %v and %q, want %v", err, &log, want)
		}
	}
}

func TestPatternsReachBazelWhole(t *testing.T) {
	for _, patterns := range [][]string{{"//...", "-//a:b c"}, {"//...", "-//a:#1"}} {
		var log strings.Builder
		client := fake(`if [ "$targets" ]; then sed 's/#.*//' $targets; else while [ "$1" != -- ]; do shift; done; shift; printf '%s\n' "$@"; fi`)
		client.Log = &log
		if _, err := client.List(t.Context(), nil, patterns); err != nil || log.String() != strings.Join(patterns, "\n")+"\n" {
			t.Errorf("%q arrived as %q: %v", patterns, &log, err)
		}
	}
}

func TestFindFallsBackToTheWorkspacesLauncher(t *testing.T) {
	root, bin := t.TempDir(), t.TempDir()
	t.Setenv("PATH", bin)
	if err := os.Mkdir(filepath.Join(root, "tools"), 0o777); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(root, "tools"))
	for _, want := range []string{filepath.Join(root, "tools", "bazel"), filepath.Join(bin, "bazelisk"), filepath.Join(bin, "bazel")} {
		err := os.WriteFile(want, nil, 0o777)
		if got, findErr := Find(); got != want {
			t.Errorf("got %q, want %q: %v", got, want, errors.Join(err, findErr))
		}
	}
}

func TestAllSkipped(t *testing.T) {
	const skipped = `<testcase><skipped message="needs 2 cards"/></testcase>`
	for report, want := range map[string]bool{
		`<testsuites><testsuite>` + skipped + skipped + `</testsuite></testsuites>`:          true,
		`<?xml version="1.0" encoding="ISO-8859-1"?><testsuite>` + skipped + `</testsuite>`:  true,
		`<testsuite><testcase status="notrun"/>` + skipped + `</testsuite>`:                  true,
		`<testsuite>` + skipped + `<testcase status="run"/></testsuite>`:                     false,
		`<testsuite><testcase><system-out>&lt;skipped/></system-out></testcase></testsuite>`: false,
		`<testsuite/>`: false,
		``:             false,
	} {
		if got := AllSkipped(strings.NewReader(report)); got != want {
			t.Errorf("%s: got %v", report, got)
		}
	}
}
