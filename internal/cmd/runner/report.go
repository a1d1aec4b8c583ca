package runner

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// NewReportCommand returns the command that draws a run that has ended.
func NewReportCommand() *cobra.Command {
	var output string
	maxGap := cli.Duration(5 * time.Minute)
	command := &cobra.Command{
		Use:   "report [PATH...]",
		Short: "Draw the HTML timeline of a run, and check that its shards add up",
		Long: `Draw the HTML timeline of a run that has ended.

PATH is a folder of the wrapper's records (by default bazel-testlogs), or one results.json.

For a run with --shard, give the results of every shard, or the folder that holds their folders.
They are refused, with exit status 2, unless they add up to the whole suite.`,
		Example: `  bazel test //... --config=gpu && gpuci-runner report
  gpuci-runner report gpuci-results/results.json --output run.html
  gpuci-runner report gpuci-results/shard-*/results.json`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{"bazel-testlogs"}
			}
			run, err := runner.Report(paths, time.Duration(maxGap), output)
			if err != nil {
				return err
			}
			for _, warning := range run.Warnings {
				command.PrintErrln("warning:", warning)
			}
			command.PrintErrf("The timeline is %s.\n", output)
			_, err = fmt.Fprint(command.OutOrStdout(), run.Summary())
			return err
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "gpuci-report.html", "write the page to `FILE`")
	command.Flags().Var(&maxGap, "max-gap", "leave out the records from before a pause of this `DURATION`")
	return command
}
