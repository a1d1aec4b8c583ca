package bench

import (
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// A value such as -1:1 or -inf:1 is a bad chunk, and should be reported as one.
var negativePattern = regexp.MustCompile(`(?i)^-([\d.]|inf|nan|$)`)

// repeatListFlags turns "-t read write" into "-t read --test=write", which pflag can read.
func repeatListFlags(flags *pflag.FlagSet, args []string) []string {
	var (
		rewritten []string
		list      *pflag.Flag // the flag that further words belong to
	)
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return append(rewritten, args[i:]...)
		case strings.HasPrefix(arg, "-") && !negativePattern.MatchString(arg):
			flag, hasValue := lookUp(flags, arg)
			rewritten, list = append(rewritten, arg), nil
			if flag != nil && !hasValue && i+1 < len(args) {
				i++
				rewritten = append(rewritten, args[i])
			}
			if flag != nil && flag.Value.Type() == listType {
				list = flag
			}
		case list != nil:
			rewritten = append(rewritten, "--"+list.Name+"="+arg)
		default:
			rewritten = append(rewritten, arg)
		}
	}
	return rewritten
}

// lookUp returns the flag in an argument that takes a value, if any, and whether the argument
// holds that value too.
func lookUp(flags *pflag.FlagSet, arg string) (flag *pflag.Flag, hasValue bool) {
	takesValue := func(flag *pflag.Flag) bool { return flag != nil && flag.NoOptDefVal == "" }
	if long, isLong := strings.CutPrefix(arg, "--"); isLong {
		name, _, hasValue := strings.Cut(long, "=")
		if flag := flags.Lookup(name); takesValue(flag) {
			return flag, hasValue
		}
		return nil, false
	}
	for i := 1; i < len(arg); i++ { // Letters may be run together, as in -xtread.
		if flag := flags.ShorthandLookup(arg[i : i+1]); takesValue(flag) {
			return flag, i+1 < len(arg)
		}
	}
	return nil, false
}

var capital = regexp.MustCompile(`([a-z])([A-Z])`)

// normalizeName lets O2's --chunkSize mean --chunk-size.
func normalizeName(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	name = strings.ToLower(capital.ReplaceAllString(name, "$1-$2"))
	if name == "outfile" {
		name = "output"
	}
	return pflag.NormalizedName(name)
}
