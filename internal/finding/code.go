package finding

import "slices"

// Code names a kind of mistake. docs/reference/findings.md explains each.
type Code string

var declared []Code

// Declare makes a code known, so that users can silence it. Call it from a
// package-level variable of this package: every command must know every code,
// because they all read the same IgnoreVariable.
func Declare(code Code) Code {
	declared = append(declared, code)
	return code
}

// Codes lists the declared codes in alphabetical order.
func Codes() []Code { return slices.Sorted(slices.Values(declared)) }
