package cli

import (
	"errors"
	"strconv"
	"time"
)

// Duration is the value of a flag that takes a duration or plain seconds, as ctest's --timeout does.
type Duration time.Duration

// Set reads a duration that is not negative.
func (d *Duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("write seconds or a duration, such as 90, 45s or 10m")
	}
	*d = Duration(value)
	return nil
}

func (d *Duration) String() string {
	if *d == 0 {
		return "0" // The help shows no default for this.
	}
	return time.Duration(*d).String()
}

// Type names the value in help.
func (d *Duration) Type() string { return "DURATION" }
