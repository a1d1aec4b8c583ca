package profiler

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/profiler"
)

type exportOptions struct {
	cache, model, output string
	prune                bool
}

func newExportCommand() *cobra.Command {
	var options exportOptions
	command := &cobra.Command{
		Use:   "export",
		Short: "Write what gpuci test has learnt as a profile",
		Long: `Writes the cache of gpuci test as a profile, which can be checked in, turned into rules, or given to
gpuci test --profile. A profile is for one card model. If the output file exists, the cache's tests replace
their entries in it, and its other tests stay.`,
		Example: `  gpuci profile export
  gpuci profile export --cache /ci/gpuci-cache --model H100 --output h100_profile.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return export(command, options) },
	}
	flags := command.Flags()
	flags.StringVar(&options.cache, "cache", "", "the cache's `DIR` (default: $"+cache.Variable+", or "+cache.DefaultDir+")")
	flags.StringVar(&options.model, "model", "", "export the card model whose name contains `TEXT` (default: the one with most tests)")
	flags.StringVar(&options.output, "output", defaultProfile, outputHelp)
	flags.BoolVar(&options.prune, "prune", false, "remove the profile's tests that the cache lacks")
	return command
}

func export(command *cobra.Command, options exportOptions) error {
	if options.output == "" {
		return exit.Usagef("--output needs a file name")
	}
	learnt, err := cache.Open(cache.Options{
		Dir:    cmp.Or(options.cache, os.Getenv(cache.Variable)),
		Notice: func(message string) { cli.Say(command, "warning: %s", message) },
	})
	if err != nil {
		return err
	}
	exported, err := learnt.Export(options.model)
	if err != nil {
		return err
	}
	if len(exported.OtherModels) > 0 && options.model == "" {
		cli.Say(command, "the cache also has figures for %s; choose with --model", phrase.Printable(strings.Join(exported.OtherModels, ", ")))
	}
	if options.output == standardOutput {
		_, err := command.OutOrStdout().Write(exported.Profile.Marshal())
		return err
	}
	var changes profiler.Changes
	err = profile.Update(options.output, func(p *profile.Profile) error {
		changes = profiler.Replace(p, exported.Profile, exported.Profile.Names(), options.prune)
		return nil
	})
	if err == nil {
		cli.Say(command, "%s: %s, for %s", options.output, changes, phrase.Printable(exported.Model))
	}
	return err
}
