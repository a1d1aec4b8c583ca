// Package topology holds the flags and the wiring of gpuci-topology.
package topology

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
)

// Main runs gpuci-topology with its arguments and returns the exit status.
func Main(args []string) int {
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gpuci-topology",
		Short: "Find a distributed job's mistakes before it takes the GPUs",
		Long: `Joins a framework's process groups, each process's environment and the machine's links, with no
GPU, no framework and no network.

Exit status: 0 all well, 1 an error finding or a failed launch, 2 bad usage or input, 3 no driver.`,
		Example: `  gpuci-topology groups --framework megatron --world 32 --sizes tp=8,pp=2
  gpuci-topology env
  nvidia-smi topo -m | gpuci-topology links --topo -
  gpuci-topology check job.yaml --svg job.svg
  gpuci-topology launch -n 4 -- python train.py`,
	}
	root.AddCommand(newGroupsCommand(), newEnvCommand(), newLinksCommand(), newCheckCommand(), newLaunchCommand())
	return root
}
