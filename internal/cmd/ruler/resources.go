package ruler

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rulegen/format"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

func newResourcesCommand() *cobra.Command {
	var cards cardsFlag
	var output string
	command := &cobra.Command{
		Use:   "resources",
		Short: "Write CTest's resource spec for this machine",
		Long:  "Writes CTest's resource spec for the cards of this job. The include NAME.cmake looks for it in NAME.resources.json.",
		Example: `  gpuci-ruler resources --output gpu_rules.resources.json
  gpuci-ruler resources --cards 2x15GiB`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			sizes, err := cards.orDetected()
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

// writeSpecBeside does without a spec on a machine with no cards: the include is good on its own.
func writeSpecBeside(command *cobra.Command, include string, cards cardsFlag) error {
	path := format.ResourceSpecPath(include)
	sizes, err := cards.orDetected()
	if err != nil {
		say(command, "warning: no resource spec was written (%v); on the test machine, run: gpuci-ruler resources --output %s", err, path)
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
	say(command, "%s: %d x %d MiB", path, len(sizes), slices.Min(sizes))
	return nil
}

// cardsFlag holds the sizes of a machine's cards in MiB, or nil to ask the driver.
type cardsFlag []int64

var cardCount = regexp.MustCompile(`^\s*(\d+)\s*[xX*]`)

func addCardsFlag(command *cobra.Command, cards *cardsFlag) {
	command.Flags().Var(cards, "cards", "ctest: describe the machine's `CARDS`, such as 2x15GiB, instead of asking the driver")
}

func (c *cardsFlag) Set(text string) error {
	count := 1
	if fields := cardCount.FindStringSubmatch(text); fields != nil {
		if count, _ = strconv.Atoi(fields[1]); count < 1 || count > rules.MaxGPUs {
			return fmt.Errorf("the count must be from 1 to %d", rules.MaxGPUs)
		}
		text = strings.TrimPrefix(text, fields[0])
	}
	mib, err := rulegen.ParseCardMemory(text)
	*c = slices.Repeat([]int64{mib}, count)
	return err
}

func (c *cardsFlag) String() string { return "" }
func (c *cardsFlag) Type() string   { return "cards" }

func (c *cardsFlag) orDetected() ([]int64, error) {
	if *c != nil {
		return *c, nil
	}
	return detectCards()
}
