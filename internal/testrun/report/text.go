package report

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// shownBytes is how much of a log's end is shown with a failure.
const shownBytes = 32 * size.KiB

func formatSeconds(seconds float64) string {
	switch {
	case seconds < 10:
		return fmt.Sprintf("%.2fs", seconds)
	case seconds < 60:
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds+0.5) * time.Second).String()
}

// String is such as "2 x NVIDIA A10 (22GiB), 32 jobs, 8 CPUs".
func (m Machine) String() string {
	var parts []string
	for i, count := 0, 1; i < len(m.Cards); i, count = i+1, count+1 {
		card := m.Cards[i]
		if i+1 == len(m.Cards) || model(m.Cards[i+1]) != model(card) {
			parts, count = append(parts, fmt.Sprintf("%d x %s", count, model(card))), 0
		}
	}
	if m.Jobs > 0 {
		parts = append(parts, phrase.Plural(m.Jobs, "job"))
	}
	if m.CPUs > 0 {
		parts = append(parts, fmt.Sprintf("%.4g CPUs", m.CPUs))
	}
	return strings.Join(parts, ", ")
}

func model(c inventory.Card) string {
	switch {
	case c.CapacityMiB == 0:
		return phrase.Printable(c.Name)
	case c.Name == "":
		return size.FormatMiB(c.CapacityMiB) + " card"
	}
	return fmt.Sprintf("%s (%s)", phrase.Printable(c.Name), size.FormatMiB(c.CapacityMiB))
}

// remarks says what about a test's attempts deserves attention, apart from its verdict.
func (r *Result) remarks() []string {
	var remarks []string
	if note := r.note(); note != "" {
		remarks = append(remarks, note)
	}
	for _, attempt := range r.Records {
		attempt.Retried = attempt.Retried && r.EarlierFailure == "" // The note has said why.
		remarks = append(remarks, remarksOn(&attempt)...)
	}
	return remarks
}

// note says how the verdict came about, if it took more than one plain attempt.
func (r *Result) note() string {
	switch {
	case r.Confirmation == PassedAlone:
		return "passed alone; while sharing it " + r.EarlierFailure
	case r.Flaky:
		return "flaky: an earlier attempt " + r.EarlierFailure
	case r.Confirmation == Confirmed:
		return "confirmed alone"
	case r.Confirmation == Unconfirmed:
		return "not confirmed alone"
	}
	return ""
}

func remarksOn(r *record.Record) []string {
	var remarks []string
	switch {
	case r.MachineFault != "":
		remarks = append(remarks, "was cut short by a machine fault: "+r.MachineFault)
	case r.Retried && r.OutOfMemory != "":
		remarks = append(remarks, "ran out of GPU memory beside other tests, and was run again alone")
	case r.Retried:
		remarks = append(remarks, "did not pass, and was run again")
	}
	if peak, budget, overran := r.Overrun(); overran {
		remarks = append(remarks, fmt.Sprintf("used %s, over its budget of %s", size.FormatMiB(peak), size.FormatMiB(budget)))
	}
	if r.Group == record.CPU && r.CardsTouched() > 0 {
		remarks = append(remarks, "is in the cpu group but used a GPU")
	}
	if len(r.Escaped) > 0 {
		remarks = append(remarks, "used a card that it was not given")
	}
	if r.Leaked > 0 {
		remarks = append(remarks, fmt.Sprintf("left processes behind (%d)", r.Leaked))
	}
	return remarks
}

// output returns the end of the test's log, or says why it cannot.
func (r *Result) output() string {
	if r.Log == "" {
		return ""
	}
	text, omitted, err := tail(r.Log)
	switch {
	case err != nil:
		return fmt.Sprintf("[the log cannot be read: %v]\n", err)
	case omitted > 0:
		text = fmt.Appendf(nil, "[%d earlier bytes are in %s]\n%s", omitted, r.Log, text)
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return string(text)
}

func tail(path string) (text []byte, omitted int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	omitted = max(0, info.Size()-shownBytes)
	text, err = io.ReadAll(io.NewSectionReader(file, omitted, shownBytes))
	return text, omitted, err
}
