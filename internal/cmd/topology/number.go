package topology

import (
	"errors"
	"strconv"
	"strings"
)

// count is a flag for a number of things. Unlike pflag's own it is decimal
// even with a leading zero, and 0 stands for a flag that was not given.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Type() string { return "N" }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("that is beyond the limit")
	} else if err != nil || n < 1 {
		return errors.New("give a whole number, 1 or more")
	}
	*c = count(n)
	return nil
}
