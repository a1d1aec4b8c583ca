package suite

import (
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

func outputOf(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func TestOutputIsSearchedAsCTestSeesIt(t *testing.T) {
	for output, want := range map[string]string{
		"":                "",
		"a":               "a\n",
		"a\r\r\nb\x00c\n": "a\nb\nc\n",
		"a\r\rb\r":        "a\r\rb\r\n",
		"\n\r\n":          "\n\n",
	} {
		got, err := io.ReadAll(iotest.OneByteReader(newLineReader(strings.NewReader(output))))
		if err != nil || string(got) != want {
			t.Errorf("%q became %q, %v; want %q", output, got, err, want)
		}
	}
}

func TestMatchesAreFoundAcrossBuffers(t *testing.T) {
	for padding := bufferBytes - 12; padding < bufferBytes+2; padding++ {
		output := outputOf(strings.Repeat(".", padding) + "ERROR x\r\nERROR 42\r\n")
		for source, want := range map[string]bool{
			"ERROR x": true, "ERROR [0-9]+\n$": true, "x\nERROR": true, "ERROR y": false, "^ERROR": false, "^\\.\\.": true,
		} {
			if _, found := firstMatch(compilePatterns([]string{source}), output); found != want {
				t.Errorf("%q after %d bytes: found is %v", source, padding, found)
			}
		}
	}
}

// repeated is output that is one line, over and over.
type repeated string

func (r repeated) ReadAt(text []byte, offset int64) (int, error) {
	for i := range text {
		text[i] = r[(offset+int64(i))%int64(len(r))]
	}
	return len(text), nil
}

func TestJudgingDoesNotHoldTheOutput(t *testing.T) {
	const size = 8 << 20
	for want, c := range map[Verdict]criteria{Failed: {pass: compilePatterns([]string{"done"})}, Passed: {pytest: true}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		verdict, _ := (&Test{criteria: c}).Judge(Ending{Output: io.NewSectionReader(repeated("step\n"), 0, size)})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; verdict != want || allocated > size/8 {
			t.Errorf("%s with %d bytes allocated, want %s", verdict, allocated, want)
		}
	}
}

func TestDeadlineWaitsForTheEndOfTheLine(t *testing.T) {
	watch := (&Deadline{patterns: compilePatterns([]string{"ready"})}).Watch()
	for _, chunk := range []string{strings.Repeat("noise\n", bufferBytes), "rea", "dy"} {
		if watch.Triggered([]byte(chunk)) || len(watch.recent) > bufferBytes {
			t.Fatalf("triggered early, or holds too much: %d bytes", len(watch.recent))
		}
	}
	if !watch.Triggered([]byte("\n")) {
		t.Error("not triggered")
	}
}
