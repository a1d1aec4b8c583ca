package ruler

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/testrun/rulegen/format"
)

func newResourcesCommand() *cobra.Command {
	var cards cli.CardSizes
	var output string
	command := &cobra.Command{
		Use:   "resources",
		Short: "Write CTest's resource spec for this machine",
		Long:  "Writes CTest's resource spec for the cards of this job. The include NAME.cmake looks for it in NAME.resources.json.",
		Example: `  gpuci-ruler resources --output gpu_rules.resources.json
  gpuci-ruler resources --cards 2x15GiB`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			sizes, err := givenOrDetected(cards)
			if err != nil {
				return err
			}
			return writeSpec(command, output, sizes)
		},
	}
	command.Flags().StringVar(&output, "output", standardOutput, "write the spec to `FILE`")
	addCardsFlag(command, &cards)
	return command
}

// writeSpecBeside writes the resource spec next to the include. On a machine with no cards it only
// warns, because the include is useful without one.
func writeSpecBeside(command *cobra.Command, include string, cards cli.CardSizes) error {
	path := format.ResourceSpecPath(include)
	sizes, err := givenOrDetected(cards)
	if err != nil {
		cli.Say(command, "warning: no resource spec was written (%v); on the test machine, run: gpuci rules resources --output %s", err, path)
		return nil
	}
	return writeSpec(command, path, sizes)
}

func writeSpec(command *cobra.Command, path string, sizes []int64) error {
	data, err := format.ResourceSpec(sizes)
	if err != nil {
		return err
	}
	if err := write(command, path, data); err != nil || path == standardOutput {
		return err
	}
	cli.Say(command, "%s: %d x %d MiB", path, len(sizes), slices.Min(sizes))
	return nil
}

func addCardsFlag(command *cobra.Command, cards *cli.CardSizes) {
	cli.AddCardsFlag(command.Flags(), cards, "CTest: assume cards of these `SIZES` instead of asking the driver")
}

func givenOrDetected(cards cli.CardSizes) ([]int64, error) {
	if cards != nil {
		return cards, nil
	}
	return detectCards()
}
