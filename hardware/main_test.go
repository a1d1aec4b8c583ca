package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// standInPython has no framework. examples/real/run gives the check a Python that has one.
const standInPython = "#!/bin/sh\necho xdist\n"

// slowCard lets the bench measure with little data, which the host has to move.
const slowCard = "16GiB:bandwidth=50:l2=64KiB"

// unpacked is the archive, in a folder whose name would trip careless quoting.
type unpacked string

func unpack(t *testing.T) unpacked {
	archive := testenv.File(t, "hardware/gpuci-hardware-check.tar.gz")
	if info, err := os.Stat(archive); err != nil || info.Size() >= 30<<20 {
		t.Fatalf("want an archive under 30 MiB: %+v, %v", info, err)
	}
	folder := filepath.Join(t.TempDir(), `it's a=$b "c"`)
	if output, err := exec.Command("sh", "-c", `mkdir "$1" && cd "$1" && tar -xzf "$2"`, "sh", folder, archive).CombinedOutput(); err != nil {
		t.Fatalf("unpacking: %v\n%s", err, output)
	}
	if err := os.WriteFile(filepath.Join(folder, "python"), []byte(standInPython), 0o755); err != nil {
		t.Fatal(err)
	}
	return unpacked(folder)
}

// run runs the short form, and returns the report.
func (u unpacked) run(t *testing.T, m *testenv.Machine, status int, args ...string) string {
	output := t.TempDir()
	cmd := m.Command(filepath.Join(string(u), "gpuci-hardware-check/run"),
		append([]string{"--short", "--time-limit=1h", "--output", output, "--python", filepath.Join(string(u), "python")}, args...)...)
	cmd.Env = m.Env("PATH=/usr/bin:/bin")
	// The machine's own helpers are less patient than a whole check on a crowded machine needs.
	printed, _ := cmd.CombinedOutput()
	report, err := os.ReadFile(filepath.Join(output, "report.md"))
	if cmd.ProcessState.ExitCode() != status || err != nil {
		t.Fatalf("%s, want status %d (%v):\n%s\n%s", cmd.ProcessState, status, err, printed, report)
	}
	if files, _ := os.ReadDir(output); len(files) > 8 {
		t.Errorf("the manual lists 8 files, and there are %v", files)
	}
	return regexp.MustCompile(` +`).ReplaceAllString(string(report), " ")
}

func match(t *testing.T, report string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(strings.ReplaceAll(pattern, "|", `\|`)).MatchString(report) {
			t.Errorf("the report has no %q", pattern)
		}
	}
	if t.Failed() {
		t.Log(report)
	}
}

func TestArchive(t *testing.T) {
	u := unpack(t)
	scenario := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}

	scenario("a healthy card", func(t *testing.T) {
		m := testenv.NewMachine(t, testenv.Cards(slowCard+":context=500MiB"))
		match(t, u.run(t, m, 0),
			"^# gpuci hardware check on Simulated GPU 16GiB\n", "This is the short form",
			`| bench | passed | \d+ | healthy; copy at 1.0\d+ of the driver's`, `read bandwidth_read\S+ .* chosen`, "small chunks.*verdict: healthy",
			"| 3 processes of 256 MiB | 2268 | 2268 | .0 | 1 | device |", "| 64 MiB | 564 | 564 | .0 | 1 | process |",
			`| 500 | 1 of 1 | \[1524\] |`,
			`| makes a context | exclusive | 1 | \d`,
			`| one at a time | [\d.]+ | [\d.]+ | 7 | 1 | 0 | 0 |`, `| first run | [\d.]+ | [\d.]+ | 7 | 1 | 0 | `,
			`| second run | [\d.]+ | [\d.]+ | 7 | 1 | 0 | 0 |`, "| large_11gib_test | 11764 | shared | passed in", "SKIPPED: needs 2 cards",
			`\$ gpuci check\n`, "room for 29 contexts of 500 MiB", `| 29 | [\d.]+ \(`, "has none of PyTorch, JAX and Numba",
			"| untested | illegal_address | .* needs --fault-kernels",
			`\d\d held, 0 broken`, "| held | memory_context | .* | 500 MiB |")
		if live := m.Record().Live(); len(live) > 0 {
			t.Errorf("left on the card: %v", live)
		}
	})

	scenario("a faulty card", func(t *testing.T) {
		m := testenv.NewMachine(t, testenv.Cards(slowCard), testenv.ZeroMemory)
		m.SetFaults("flip offset=4096B bit=1")
		match(t, u.run(t, m, 1, "--only=bench,peaks"),
			"- bench: corrupt.*wrong data at offset 4096",
			`| peaks | passed | \d+ | alone: within 0 MiB; beside a neighbour: no figures`)
	})

	scenario("a sick card", func(t *testing.T) {
		m := testenv.NewMachine(t)
		m.SetFaults(testenv.RemapFailed.On(1))
		match(t, u.run(t, m, 1, "--only=machine"), "| machine | FAILED", "remap")
	})

	scenario("a slow driver", func(t *testing.T) {
		m := testenv.NewMachine(t, testenv.Realistic)
		// A busy machine only lengthens the times, so each pattern is a lower bound.
		const from50, from300 = `([5-9]\d|\d{3,})`, `([3-9]\d\d|\d{4,})`
		report := u.run(t, m, 0, "--only=delays")
		match(t, report, `| 8 | `, `| 32 | `)
		if !regexp.MustCompile(`GPUCI_SIM_TIMING=start=` + from50 + `ms,list=([5-9]|\d\d+)\.\dms,context=` + from300 + `ms,free=\d+ms`).MatchString(report) {
			t.Errorf("want at least the driver's delays in:\n%s", report)
		}
	})

	scenario("a sandbox that lists all processes as one", func(t *testing.T) {
		m := testenv.NewMachine(t, testenv.Cards(slowCard), testenv.OneProcess)
		match(t, u.run(t, m, 0, "--only=peaks,suite"), "alone: within 0 MiB; beside a neighbour: no figures", "| suite | passed")
	})

	scenario("a driver that fails", func(t *testing.T) {
		m := testenv.NewMachine(t)
		m.SetFaults(testenv.Fail("nvmlInit", 9), testenv.Fail("cuInit", 100))
		report := u.run(t, m, 3, "--python=no-such-python")
		match(t, report, "on no known card", "- machine: .*Driver Not Loaded", "| frameworks | skipped", "- assumptions: versions is broken")
		for _, step := range []string{"bench", "peaks", "spikes", "cost", "delays", "suite"} {
			match(t, report, fmt.Sprintf("| %s | FAILED", step))
		}
	})

	scenario("a card in use", func(t *testing.T) {
		m := testenv.NewMachine(t)
		m.Hold("training", "card=1", "alloc=2GiB")
		match(t, u.run(t, m, 3), "is in use", "| bench | NOT RUN")
		if holdings := m.Record().Holdings; len(holdings) != 1 {
			t.Errorf("the check touched a card: %v", holdings)
		}
		match(t, u.run(t, m, 0, "--force", "--only=cost"), "| cost | passed")
	})
}
