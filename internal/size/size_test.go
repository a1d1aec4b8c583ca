package size

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0B": 0, "1.5GiB": 3 << 29, " 2 gib ": 2 << 30, "512M": 512 << 20, "1Gi": 1 << 30, "1GB": 1e9, //nolint:gocritic // The spaces are the case.
		".5KiB": 512, "1.KiB": 1024, "0.1KiB": 103, "010MiB": 10 << 20, "1\u00a0TiB": 1 << 40,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"1,5GiB": "comma", "1024": "needs a unit", "-1GiB": "negative", "": "not a number", "NaN": "not a number",
		"1e3MiB": "not a number", "1/2GiB": "not a number", "1.2.3GiB": "not a number", "0x10MiB": "not a number",
		"1 000MiB": "not a number", "2GiBs": "unknown unit", "3é": "unknown unit", "99999999TiB": "too large",
		strings.Repeat("9", 99) + "B": "longer",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want an error saying %q", text, err, want)
		}
	}
}

func TestMiBRoundsUpAndPrintsExactly(t *testing.T) {
	for text, want := range map[string]string{"1B": "1MiB", "10700MiB": "10700MiB", "2048MiB": "2GiB", "0GiB": "0MiB", "1GB": "954MiB"} {
		if mib, err := ParseMiB(text); err != nil || FormatMiB(mib) != want {
			t.Errorf("%q gives %s, %v; want %s", text, FormatMiB(mib), err, want)
		}
	}
}

func TestExactUsesTheDefaultUnit(t *testing.T) {
	if got, err := Exact("0.1", GiB); err != nil || got.String() != "536870912/5" {
		t.Errorf("Exact(0.1) = %v, %v", got, err)
	}
}
