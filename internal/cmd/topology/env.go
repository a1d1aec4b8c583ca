package topology

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/jobfile"
	"github.com/gpuci/gpuci/internal/topology/live"
	"github.com/gpuci/gpuci/internal/topology/view"
)

// envFlags say which environments to read, and how.
type envFlags struct {
	files   []string
	options env.Options
}

func (f *envFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.files, "env-file", nil, "a process's environment: a `FILE` from env or env -0, or a dotenv file; repeat it for each process")
	flags.Var(choiceOf(&f.options.PaddleMode, env.Collective, env.ParameterServer), "paddle-mode", "read the variables as Paddle does in this mode (default: detected)")
	flags.Var(choiceOf(&f.options.Launcher, env.Paddle, env.Torchrun, env.Slurm, env.OpenMPI, env.MPICH, env.JAX, env.TensorFlow), "launcher", "read this launcher's variables (default: detected)")
	flags.BoolVar(&f.options.Partial, "partial", false, "the files are only some of the job's processes: report no missing ranks")
}

// read examines the files or, if there are none, this process's environment.
func (f *envFlags) read(files []string) (*env.Job, error) {
	if f.options.PaddleMode != "" && f.options.Launcher != "" && f.options.Launcher != env.Paddle {
		return nil, exit.Usagef("--paddle-mode does not go with --launcher %s", f.options.Launcher)
	}
	if len(files) == 0 {
		return live.Read(f.options), nil
	}
	dumps, err := jobfile.LoadDumps(files)
	if err != nil {
		return nil, err
	}
	return env.Read(dumps, f.options), nil
}

func newEnvCommand() *cobra.Command {
	var env envFlags
	var output OutputFlags
	command := &cobra.Command{
		Use:   "env [FILE]...",
		Short: "Say what each process will conclude from its environment, and what is wrong with it",
		Long: `Reads this process's environment, or one dump for each process of a job, as torchrun, Slurm, MPI,
Ray, Kubeflow or Paddle set it. A dump may be a rank's, or that of a pod or task that has yet to start
its node's ranks. It prints no variables but the launcher's, the device mask, and NCCL's and Gloo's.`,
		Example: `  gpuci-topology env
  gpuci-topology env --env-file worker0.env --env-file server0.env --paddle-mode ps
  gpuci-topology env dumps/*.env --json
  srun --label env | gpuci-topology env -`,
		RunE: func(command *cobra.Command, args []string) error {
			job, err := env.read(slices.Concat(env.files, args))
			if err != nil {
				return err
			}
			if err := output.Silence(job.Findings); err != nil {
				return err
			}
			if output.JSON {
				return output.Verdict(job.Findings, view.EnvJSON(command.OutOrStdout(), job))
			}
			return output.Verdict(job.Findings, output.Style(command).Env(command.OutOrStdout(), job))
		},
	}
	env.addFlags(command.Flags())
	output.AddFlags(command.Flags())
	return command
}
