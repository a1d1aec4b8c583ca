package ruler

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rulegen/format"
)

const (
	standardOutput   = "-"
	defaultOverrides = "gpu_overrides.txt"
)

// inputFlags are all that the rules depend on.
type inputFlags struct {
	profile, overrides, tests string
	format, output            string
	paddleClasses             []int
	policy                    rulegen.PolicyFlags
	fresh                     bool
}

func (f *inputFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.profile, "profile", "gpu_profile.json", "read the measurements from `FILE`")
	flags.StringVar(&f.format, "format", "", "write `json|bazel|ctest|paddle` (default: by the output's extension, else json)")
	flags.StringVar(&f.output, "output", standardOutput, "the rules `FILE`, or - for standard output")
	flags.StringVar(&f.overrides, "overrides", "", "read hand-written rules from `FILE` (default: "+defaultOverrides+" beside the profile, if it exists)")
	flags.StringVar(&f.tests, "tests", "", "make rules for exactly the tests in `FILE`, one name a line")
	flags.BoolVar(&f.fresh, "fresh", false, "ignore the rules that the output file holds")
	flags.IntSliceVar(&f.paddleClasses, "paddle-classes", []int{4, 2}, "Paddle: a `LIST` of how many tests of each shared class run at once")
	f.policy.AddFlags(flags)
}

type inputs struct {
	profile  *profile.Profile
	format   format.Format
	existing format.Existing
	options  rulegen.Options
}

func (f *inputFlags) load() (in inputs, err error) {
	if in.format, err = f.chooseFormat(); err != nil {
		return in, err
	}
	if in.options.Policy, err = f.policy.Policy(); err != nil {
		return in, exit.With(exit.Usage, err)
	}
	switch in.format.(type) {
	case format.Bazel:
		in.options.Policy.Steps = true
	case format.CTest, format.Paddle:
		in.options.Policy.OneBudget = true
	}
	if err := f.checkPaths(); err != nil {
		return in, err
	}
	if in.profile, err = profile.Load(f.profile); err != nil {
		return in, err
	}
	if in.options.Overrides, err = f.loadOverrides(); err != nil {
		return in, err
	}
	if f.tests != "" {
		if in.options.Tests, err = rulegen.LoadTestList(f.tests); err != nil {
			return in, err
		}
		if err := rulegen.CheckTestList(f.tests, in.options.Tests, in.profile); err != nil {
			return in, err
		}
	}
	if f.fresh || f.output == standardOutput {
		return in, nil
	}
	if in.existing, err = format.Read(in.format, f.output, rulegen.Derive(in.profile, in.options)); err != nil {
		return in, fmt.Errorf("%w (--fresh replaces the file)", err)
	}
	in.options.Previous = in.existing.Rules
	return in, nil
}

func (f *inputFlags) chooseFormat() (format.Format, error) {
	name := f.format
	if name == "" {
		name = map[string]string{".bzl": "bazel", ".cmake": "ctest"}[strings.ToLower(filepath.Ext(f.output))]
	}
	switch name {
	case "json", "":
		return format.JSON{}, nil
	case "bazel":
		return format.Bazel{}, nil
	case "ctest":
		return format.CTest{}, nil
	case "paddle":
		for i, count := range f.paddleClasses {
			if count < 2 || i > 0 && count >= f.paddleClasses[i-1] {
				return nil, exit.Usagef("--paddle-classes must be falling numbers of at least 2, such as 8,4,2")
			}
		}
		return format.Paddle{Classes: f.paddleClasses}, nil
	}
	return nil, exit.Usagef("--format %q is unknown: use json, bazel, ctest or paddle", name)
}

func (f *inputFlags) checkPaths() error {
	if f.profile == "" || f.output == "" {
		return exit.Usagef("--profile and --output each need a file name")
	}
	output, err := os.Stat(f.output)
	if err != nil || f.output == standardOutput {
		return nil
	}
	if output.IsDir() {
		return exit.Usagef("--output %s is a folder", f.output)
	}
	for _, path := range []string{f.profile, f.overridesPath(), f.tests} {
		if input, err := os.Stat(path); err == nil && input.Mode().IsRegular() && os.SameFile(input, output) {
			return exit.Usagef("--output %s would overwrite an input", f.output)
		}
	}
	return nil
}

func (f *inputFlags) overridesPath() string {
	if f.overrides != "" {
		return f.overrides
	}
	return filepath.Join(filepath.Dir(f.profile), defaultOverrides)
}

func (f *inputFlags) loadOverrides() (*rulegen.Overrides, error) {
	overrides, err := rulegen.LoadOverrides(f.overridesPath())
	if f.overrides == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return overrides, err
}
