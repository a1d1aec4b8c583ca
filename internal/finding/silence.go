package finding

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
)

// IgnoreVariable names the variable that lists the codes to silence. It suits a
// job's prologue, whose command line the job's owner often cannot change.
const IgnoreVariable = "GPUCI_IGNORE"

// ParseCodes reads codes with commas or spaces between them. It refuses a code
// that is not declared, because a misspelt one would silence nothing.
func ParseCodes(text string) ([]Code, error) {
	var codes []Code
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		code := Code(strings.ReplaceAll(strings.ToLower(strings.Trim(word, "[]")), "_", "-"))
		if !slices.Contains(declared, code) {
			return nil, fmt.Errorf("%.60q is not the code of a finding; the codes are %s", word, strings.Trim(fmt.Sprint(Codes()), "[]"))
		}
		codes = append(codes, code)
	}
	return codes, nil
}

// Silence marks the findings that have one of the codes. They no longer affect
// the verdict, but reports still say that they were found.
func (l List) Silence(codes []Code) {
	for i := range l {
		l[i].silenced = l[i].silenced || slices.Contains(codes, l[i].Code)
	}
}

// Ignored is the value of the --ignore flag: the codes that the user silences.
type Ignored []Code

// IgnoredUsage is the help text of the --ignore flag.
const IgnoredUsage = "silence the findings with these `codes`, besides those in $" + IgnoreVariable

func (i *Ignored) String() string { return "" }

// Type names the flag's value in the help.
func (i *Ignored) Type() string { return "codes" }

// Set adds a list of codes.
func (i *Ignored) Set(text string) error {
	codes, err := ParseCodes(text)
	*i = append(*i, codes...)
	return err
}

// WithVariable returns the codes together with those that IgnoreVariable lists.
func (i *Ignored) WithVariable() ([]Code, error) {
	codes, err := ParseCodes(os.Getenv(IgnoreVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", IgnoreVariable, err)
	}
	return append(codes, *i...), nil
}
