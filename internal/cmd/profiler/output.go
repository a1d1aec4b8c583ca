package profiler

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// outputHelp is the help of --output, for the commands that update a profile.
const outputHelp = "the profile `FILE` to write or update, or - for standard output"

// updateProfile changes the profile in a file. For standard output it prints a new one.
func updateProfile(command *cobra.Command, output string, change func(*profile.Profile) error) error {
	if output != standardOutput {
		return profile.Update(output, change)
	}
	p := profile.New()
	if err := change(p); err != nil {
		return err
	}
	_, err := command.OutOrStdout().Write(p.Marshal())
	return err
}

// isFile reports whether an output is, or can become, a regular file, unlike /dev/stdout.
func isFile(output string) bool {
	info, err := os.Stat(output)
	return output != standardOutput && (err != nil || info.Mode().IsRegular())
}
