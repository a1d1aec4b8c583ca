package ruler

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rulegen/format"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

type generateOptions struct {
	inputs      inputFlags
	check       bool
	remotePools bool
	cards       cli.CardSizes
}

func generate(command *cobra.Command, options *generateOptions) error {
	output := options.inputs.output
	if options.check && (output == standardOutput || options.inputs.fresh) {
		return exit.Usagef("--check needs --output FILE, and no --fresh")
	}
	in, err := options.inputs.load()
	if err != nil {
		return err
	}
	_, isCTest := in.format.(format.CTest)
	if options.cards != nil && (!isCTest || output == standardOutput) {
		return exit.Usagef("--cards needs --format ctest and --output FILE")
	}
	if _, isBazel := in.format.(format.Bazel); isBazel {
		in.format = bazelFormat(command, options.remotePools, in.existing)
	} else if command.Flags().Changed("remote-pools") {
		return exit.Usagef("--remote-pools needs --format bazel")
	}
	set := rulegen.Derive(in.profile, in.options)
	warn(command, in, set)
	if options.check {
		return check(command, in, output, set)
	}
	data, err := in.format.Render(set)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	if in.existing.Rules == nil || !bytes.Equal(data, in.existing.Text) {
		if err := write(command, output, data); err != nil {
			return err
		}
	}
	if output == standardOutput {
		return nil
	}
	cli.Say(command, "%s: %s", output, rulegen.Summary(set, in.existing.Rules))
	if isCTest {
		return writeSpecBeside(command, output, options.cards)
	}
	return nil
}

// bazelFormat decides on remote pools: by the flag, or else as the file in force does. In a new file
// gpuci-ruler sets them by default, because scripts rely on that, and `gpuci rules` does not.
func bazelFormat(command *cobra.Command, remotePools bool, existing format.Existing) format.Bazel {
	switch {
	case command.Flags().Changed("remote-pools"):
		return format.Bazel{RemotePools: remotePools}
	case existing.Rules != nil:
		kept, _ := format.BazelOf(existing.Text)
		return kept
	}
	return format.Bazel{RemotePools: !command.HasParent()}
}

func warn(command *cobra.Command, in inputs, set *rules.Set) {
	for _, warning := range in.options.Overrides.Warnings(in.profile, set) {
		cli.Say(command, "warning: %s", warning)
	}
	if _, ok := in.format.(format.Paddle); !ok {
		return
	}
	if in.options.Tests == nil {
		cli.Say(command, "warning: without --tests all_ut_list, a test that the profile lacks is in no expression")
	}
	if set.CardMemoryMiB == 0 {
		cli.Say(command, "warning: the profile gives no card size, so %s is assumed; set it with --card-memory", size.FormatMiB(format.AssumedCardMiB))
	}
}

func check(command *cobra.Command, in inputs, output string, set *rules.Set) error {
	diff, err := format.Diff(in.format, output, in.existing, set)
	if err != nil || diff == "" {
		return exit.With(exit.Usage, err)
	}
	if _, err := fmt.Fprint(command.OutOrStdout(), diff); err != nil {
		return err
	}
	return exit.With(exit.No, fmt.Errorf("%s is stale: run this command again without --check", output))
}

func write(command *cobra.Command, path string, data []byte) error {
	if path == standardOutput {
		_, err := command.OutOrStdout().Write(data)
		return err
	}
	return document.WriteFile(path, data)
}
