package bazel

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// event is the part of a build event that matters here.
type event struct {
	ID       eventID
	Children []eventID

	OptionsParsed *struct{ CmdLine []string }
	WorkspaceInfo *struct{ LocalExecRoot string }
	Expanded      *struct{}
	Configured    *struct{ TestSize string }
	Completed     *struct{ Success bool }
	Aborted       *struct{ Reason string }
	TestSummary   *struct{ OverallStatus string }
	TestResult    *struct {
		Status              string
		CachedLocally       bool
		ExecutionInfo       struct{ CachedRemotely bool }
		TestAttemptStart    time.Time
		TestAttemptDuration string
		TestActionOutput    []struct{ Name, URI string }
	}
	LastMessage bool
}

type eventID struct {
	Pattern struct{ Pattern []string }

	TargetConfigured, TargetCompleted, TestResult, TestSummary struct {
		Label, Aspect string
		Run, Shard    int
	}
}

func (id *eventID) label() string {
	return rules.PlainLabel(cmp.Or(id.TargetConfigured.Label, id.TargetCompleted.Label, id.TestResult.Label, id.TestSummary.Label))
}

func (e *event) label() string { return e.ID.label() }

func (e *event) run() Run {
	run := Run{Number: e.ID.TestResult.Run, Shard: e.ID.TestResult.Shard, Status: e.TestResult.Status, Start: e.TestResult.TestAttemptStart}
	run.Retried = len(e.Children) > 0
	run.Cached = e.TestResult.CachedLocally || e.TestResult.ExecutionInfo.CachedRemotely
	run.Duration, _ = time.ParseDuration(e.TestResult.TestAttemptDuration)
	for _, output := range e.TestResult.TestActionOutput {
		switch path := localPath(output.URI); {
		case path == "":
		case output.Name == "test.log":
			run.Log = path
		case output.Name == "test.xml":
			run.XML = path
		case strings.HasPrefix(output.Name, "test.outputs") && !strings.HasPrefix(output.Name, "test.outputs_manifest"):
			run.Outputs = append(run.Outputs, path)
		}
	}
	return run
}

// localPath returns "" for a file that is not on this machine. Only some Bazels escape the path.
func localPath(uri string) string {
	raw, ok := strings.CutPrefix(uri, "file://")
	if !ok {
		return ""
	}
	unescaped, _ := url.PathUnescape(raw)
	for _, path := range []string{unescaped, raw} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// follow reads events from a file that is being written, until its writer has ended.
func follow(path string, ended <-chan struct{}, handle func(*event) error) error {
	file := &growingFile{path: path, ended: ended}
	defer file.close()
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var e event
		if err = cmp.Or(err, json.Unmarshal(line, &e)); err != nil {
			return fmt.Errorf("reading Bazel's build events: %w", err)
		}
		if err := handle(&e); err != nil {
			return err
		}
	}
}

// growingFile waits at the end of a file, which need not exist yet, for more.
type growingFile struct {
	path  string
	ended <-chan struct{}
	file  *os.File
	final bool // the writer had ended before the latest read
}

func (g *growingFile) Read(buffer []byte) (int, error) {
	for {
		if g.file == nil {
			g.file, _ = os.Open(g.path)
		}
		if g.file != nil {
			if n, err := g.file.Read(buffer); !errors.Is(err, io.EOF) {
				return n, err
			}
		}
		if g.final {
			return 0, io.EOF
		}
		select {
		case <-g.ended:
			g.final = true
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (g *growingFile) close() {
	if g.file != nil {
		_ = g.file.Close()
	}
}
