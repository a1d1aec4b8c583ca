package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const (
	redrawEvery = 200 * time.Millisecond
	// remindAfter is the silence after which a plain log names the running tests, so that a CI
	// service does not take the job for hung.
	remindAfter = time.Minute
	eraseLine   = "\r\x1b[K"
)

// Progress prints a line for each test that ends, and the output of each that fails. On a terminal
// it also keeps a live status line at the bottom. It is safe for concurrent use.
type Progress struct {
	lines, failures io.Writer
	width           func() int // Nil unless lines is a terminal.
	color           bool
	stop            func()

	mu                  sync.Mutex
	total, done, failed int
	began, lastLine     time.Time
	running             []string // The oldest first.
	statusShown         bool
}

// NewProgress starts to report on total tests. Call Close when they have ended.
func NewProgress(lines, failures io.Writer, total int) *Progress {
	p := &Progress{lines: lines, failures: failures, total: total, began: time.Now(), lastLine: time.Now()}
	if file, ok := lines.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" {
		p.color = os.Getenv("NO_COLOR") == ""
		p.width = func() int {
			width, _, _ := term.GetSize(int(file.Fd()))
			return width
		}
	}
	quit, ticker := make(chan struct{}), time.NewTicker(redrawEvery)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case now := <-ticker.C:
				p.tick(now)
			case <-quit:
				return
			}
		}
	})
	p.stop = func() { ticker.Stop(); close(quit); wg.Wait() }
	return p
}

// Started notes that a test runs.
func (p *Progress) Started(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, name)
}

// Finished reports a test's result.
func (p *Progress) Finished(result Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(name string) bool { return name == result.Name })
	p.done++
	line := fmt.Sprintf("[%*d/%d] %s %7s  %s", len(fmt.Sprint(p.total)), p.done, p.total,
		p.tag(result.Verdict), formatSeconds(result.Seconds()), phrase.Printable(result.Name))
	if explanation := result.explanation(); explanation != "" {
		line += ": " + phrase.Printable(explanation)
	}
	p.print(p.lines, line+"\n")
	if result.Verdict.Failure() {
		p.failed++
		if output := result.output(); output != "" {
			p.print(p.failures, fmt.Sprintf("--- output of %s\n%s--- end of %s\n", phrase.Printable(result.Name), output, result.Log))
		}
	}
}

// Note prints a line of its own.
func (p *Progress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.print(p.lines, phrase.Printable(text)+"\n")
}

// Close removes the status line.
func (p *Progress) Close() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.print(p.lines, "")
}

// print writes above the status line. A reader that has gone away must not stop the tests.
func (p *Progress) print(to io.Writer, text string) {
	if p.statusShown {
		_, _ = io.WriteString(p.lines, eraseLine)
	}
	_, _ = io.WriteString(to, text)
	p.statusShown, p.lastLine = false, time.Now()
}

func (p *Progress) tick(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.width != nil:
		// Wrapping is off while the line is drawn, since some characters are wider than a column.
		_, _ = io.WriteString(p.lines, eraseLine+"\x1b[?7l"+p.status(now, p.width())+"\x1b[?7h")
		p.statusShown = true
	case now.Sub(p.lastLine) >= remindAfter:
		p.print(p.lines, p.status(now, 200)+"\n")
	}
}

func (p *Progress) status(now time.Time, width int) string {
	line := fmt.Sprintf("%s  %d/%d done, %d failed, %d running", now.Sub(p.began).Truncate(time.Second), p.done, p.total, p.failed, len(p.running))
	separator := ": "
	for _, name := range p.running {
		line, separator = line+separator+phrase.Printable(name), ", "
	}
	text := []rune(line)
	if width > 4 && len(text) >= width {
		return string(text[:width-4]) + "..."
	}
	return string(text)
}

func (p *Progress) tag(verdict suite.Verdict) string {
	const red, green, yellow = 31, 32, 33
	tag, color := fmt.Sprintf("%-8s", tagOf(verdict)), yellow
	switch {
	case !p.color:
		return tag
	case verdict == suite.Passed:
		color = green
	case verdict.Failure() || verdict == suite.Errored:
		color = red
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, tag)
}
