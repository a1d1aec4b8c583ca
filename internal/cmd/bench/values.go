package bench

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/size"
)

const listType = "list"

// list collects a repeated flag. Its values are read together, once all are known.
type list []string

func (l *list) Set(text string) error { *l = append(*l, text); return nil }
func (l *list) String() string        { return strings.Join(*l, " ") }
func (*list) Type() string            { return listType }

// value is a flag that is checked as it is read, so that pflag's error names it.
type value[T any] struct {
	target *T
	parse  func(string) (T, error)
	shown  string // the default, for help
}

func parsed[T any](target *T, shown string, parse func(string) (T, error)) *value[T] {
	return &value[T]{target: target, parse: parse, shown: shown}
}

func (v *value[T]) Set(text string) (err error) {
	*v.target, err = v.parse(strings.TrimSpace(text))
	return err
}
func (v *value[T]) String() string { return v.shown }
func (*value[T]) Type() string     { return "value" }

// count reads a decimal number from 1 to most. The automatic values, with which the O2 benchmark asks for
// its default, give the fallback.
func count[T int | int64](most, fallback T, automatic ...string) func(string) (T, error) {
	return func(text string) (T, error) {
		if slices.Contains(automatic, text) {
			return fallback, nil
		}
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 1 || n > int64(most) {
			return 0, fmt.Errorf("it must be a whole number from 1 to %d", most)
		}
		return T(n), nil
	}
}

func positiveShare(text string) (*big.Rat, error) {
	share, err := bandwidth.ParseShare(text)
	if err == nil && share.Sign() == 0 {
		err = errors.New("it must be more than 0")
	}
	return share, err
}

// gateShare reads a share for a floor. It refuses 0 and 100%, with which everything would pass or fail.
func gateShare(text string) (float64, error) {
	share, err := bandwidth.ParseShare(text)
	if err != nil {
		return 0, err
	}
	if share.IsInt() {
		return 0, errors.New("it must lie between 0 and 100%: write 1% for one percent, and use --gate to leave a standard out")
	}
	fraction, _ := share.Float64()
	return fraction, nil
}

func percentText(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) }

func duration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least || d > 24*time.Hour {
			return 0, fmt.Errorf("it must be a duration with a unit, such as 500ms or 2m, from %v to 24h", least)
		}
		return d, nil
	}
}

// alignedSize reads a size and aligns it down. It requires a unit, whereas the size of a chunk defaults to GiB.
func alignedSize(text string) (int64, error) {
	if _, err := size.Parse(text); err != nil {
		return 0, err
	}
	return bandwidth.ParseChunkSize(text)
}

func parseDevices(values []string) ([]int, error) {
	words := bandwidth.Words(values)
	if len(words) == 0 {
		return nil, errors.New("the list is empty: give ids, such as 3,1, or all")
	}
	if len(words) == 1 && strings.EqualFold(words[0], "all") {
		return nil, nil
	}
	var ids []int
	for _, word := range words {
		id, err := strconv.Atoi(word)
		switch {
		case err != nil || id < 0:
			return nil, fmt.Errorf("%q is not a GPU's id, such as 0", word)
		case slices.Contains(ids, id):
			return nil, fmt.Errorf("GPU %d is named twice", id)
		}
		ids = append(ids, id)
	}
	return ids, nil
}
