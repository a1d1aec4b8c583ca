package runner

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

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

// limit is a duration flag that also takes plain seconds, as ctest's --timeout does.
type limit time.Duration

func (l *limit) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("write seconds or a duration, such as 90, 45s or 10m")
	}
	*l = limit(value)
	return nil
}

func (l *limit) String() string {
	if *l == 0 {
		return "0"
	}
	return time.Duration(*l).String()
}

func (l *limit) Type() string { return "DURATION" }
