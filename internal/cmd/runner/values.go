package runner

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// mostAttempts bounds --repeat and --retries. Every attempt leaves a record in memory.
const mostAttempts = 10_000

// repeat is the value of --repeat: a count, or one of ctest's modes with a count.
type repeat runner.Options

func (r *repeat) Set(text string) error {
	mode, number, named := strings.Cut(text, ":")
	if !named {
		mode, number = "until-fail", text
	}
	count, err := strconv.Atoi(number)
	switch valid := err == nil && count >= 1 && count <= mostAttempts; {
	case valid && mode == "until-fail":
		r.Repeat = count
	case valid && mode == "until-pass":
		r.Retries = count - 1
	default:
		return fmt.Errorf("write N, until-fail:N or until-pass:N, with N from 1 to %d", mostAttempts)
	}
	return nil
}

func (r *repeat) String() string { return strconv.Itoa(r.Repeat) }
func (r *repeat) Type() string   { return "N" }
