// Package size reads and prints byte sizes.
//
// A size is a plain decimal number and a unit, such as "512MiB" or "1.5 GiB". Units are B, the
// binary KiB, MiB, GiB and TiB (also Ki, K and so on), and the decimal kB, MB, GB and TB, in any
// letter case. Arithmetic is exact. Anything that could be read in two ways, such as "1,5GiB" or a
// bare number, is refused.
package size

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// Binary units, in bytes.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
	TiB = 1 << 40
)

// maxLength keeps exact arithmetic cheap on absurd input.
const maxLength = 64

// Parse returns the size in bytes, rounded up. It needs a unit and accepts zero.
func Parse(text string) (int64, error) {
	return parseIn(text, 1)
}

// ParseMiB returns the size in MiB, rounded up. It needs a unit and accepts zero.
func ParseMiB(text string) (int64, error) {
	return parseIn(text, MiB)
}

func parseIn(text string, unit int64) (int64, error) {
	bytes, err := Exact(text, 0)
	if err != nil {
		return 0, err
	}
	divisor := new(big.Int).Mul(bytes.Denom(), big.NewInt(unit))
	whole, rest := new(big.Int).QuoRem(bytes.Num(), divisor, new(big.Int))
	return whole.Int64() + int64(rest.Sign()), nil
}

// Exact returns the size in bytes with no rounding; it is below 2^62. A number with no unit is
// multiplied by defaultUnit, or refused if that is zero.
func Exact(text string, defaultUnit int64) (*big.Rat, error) {
	trimmed := strings.TrimSpace(text)
	if len(trimmed) > maxLength {
		return nil, fmt.Errorf("size %.20q... is longer than %d characters", trimmed, maxLength)
	}
	number := strings.TrimRightFunc(trimmed, unicode.IsLetter)
	suffix := trimmed[len(number):]
	value, problem := decimal(strings.TrimSpace(number))
	if problem != "" {
		return nil, fmt.Errorf("size %q %s", text, problem)
	}
	unit := defaultUnit
	if suffix != "" {
		if unit = unitOf(suffix); unit == 0 {
			return nil, fmt.Errorf("size %q has the unknown unit %q: use KiB, MiB, GiB or TiB", text, suffix)
		}
	}
	if unit == 0 {
		return nil, fmt.Errorf("size %q needs a unit, such as MiB or GiB", text)
	}
	value.Mul(value, big.NewRat(unit, 1))
	if value.Cmp(big.NewRat(1<<62, 1)) >= 0 {
		return nil, fmt.Errorf("size %q is too large", text)
	}
	return value, nil
}

// decimal reads digits with at most one point, or says what is wrong with them.
func decimal(number string) (value *big.Rat, problem string) {
	digits := strings.Replace(number, ".", "", 1)
	switch {
	case strings.Contains(number, ","):
		return nil, "has a comma: write decimals with a point, and no thousands separator"
	case strings.HasPrefix(number, "-"):
		return nil, "is negative"
	case digits == "" || strings.Trim(digits, "0123456789") != "":
		return nil, "is not a number with a unit, such as 512MiB or 1.5GiB"
	}
	value, _ = new(big.Rat).SetString(number)
	return value, ""
}

func unitOf(suffix string) int64 {
	suffix = strings.ToLower(suffix)
	if suffix == "b" {
		return 1
	}
	power := strings.IndexByte("kmgt", suffix[0])
	if power < 0 {
		return 0
	}
	switch suffix[1:] {
	case "", "i", "ib":
		return [...]int64{KiB, MiB, GiB, TiB}[power]
	case "b":
		return [...]int64{1e3, 1e6, 1e9, 1e12}[power]
	}
	return 0
}

// FormatMiB prints a number of MiB exactly, in a form that ParseMiB reads: "2GiB" or "10700MiB".
func FormatMiB(mib int64) string {
	if mib != 0 && mib%1024 == 0 {
		return strconv.FormatInt(mib/1024, 10) + "GiB"
	}
	return strconv.FormatInt(mib, 10) + "MiB"
}

// CeilMiB converts bytes to MiB, rounding up.
func CeilMiB(bytes int64) int64 {
	return (bytes + MiB - 1) / MiB
}
