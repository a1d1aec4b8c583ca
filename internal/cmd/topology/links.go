package topology

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/jobfile"
	"github.com/gpuci/gpuci/internal/topology/view"
)

// matrixFlags name saved output of nvidia-smi.
type matrixFlags struct{ topo, p2p []string }

func (f *matrixFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.topo, "topo", nil, "a `FILE` with the output of nvidia-smi topo -m, of -p2p r, or of both; - is standard input")
	flags.StringArrayVar(&f.p2p, "p2p", nil, "a `FILE` with the output of nvidia-smi topo -p2p r")
}

// load returns nil if no file is named.
func (f *matrixFlags) load() (matrix *links.Matrix, err error) {
	for _, path := range slices.Concat(f.topo, f.p2p) {
		if matrix, err = jobfile.AddMatrix(matrix, path); err != nil {
			return nil, err
		}
	}
	return matrix, nil
}

func newLinksCommand() *cobra.Command {
	var files matrixFlags
	var asJSON bool
	command := &cobra.Command{
		Use:   "links [--topo FILE]",
		Short: "Show the links, NUMA affinity and peer access of a machine's GPUs",
		Long:  "Reads this machine through NVML, whatever CUDA_VISIBLE_DEVICES says, or reads saved output of nvidia-smi.",
		Example: `  gpuci-topology links
  gpuci-topology links --topo topo.txt --p2p p2p.txt --json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			matrix, err := files.load()
			if matrix == nil && err == nil {
				matrix, _, err = liveLinks()
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return view.LinksJSON(command.OutOrStdout(), matrix)
			default:
				return view.Links(command.OutOrStdout(), matrix)
			}
		},
	}
	files.addFlags(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
