package topology

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/launch"
)

func newLaunchCommand() *cobra.Command {
	job := launch.Job{Launcher: env.Torchrun}
	command := &cobra.Command{
		Use:   "launch -n N [--launcher torchrun|paddle] -- COMMAND...",
		Short: "Start a job's processes on this machine, with a launcher's environment",
		Long: `Starts N copies of a command with the variables of torchrun or Paddle, on free loopback ports.
Each line of output is prefixed with [RANK]. When one process fails, all are stopped and the status is 1.`,
		Example: `  gpuci-topology launch -n 4 -- python train.py
  gpuci-topology launch -n 2 --launcher paddle --servers 1 --timeout 5m -- python train.py
  gpuci-topology launch -n 4 -- env | gpuci-topology env -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			job.Args, job.Env, job.Stdout, job.Stderr = args, os.Environ(), command.OutOrStdout(), command.ErrOrStderr()
			if err := checkLaunch(job); err != nil {
				return err
			}
			return launchStatus(launch.Run(command.Context(), job))
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.VarP((*count)(&job.Workers), "world", "n", "the number of workers")
	flags.Var(choiceOf(&job.Launcher, env.Torchrun, env.Paddle), "launcher", "whose variables to set")
	flags.Var((*count)(&job.Servers), "servers", "also start this many of Paddle's parameter servers")
	flags.Var((*cli.Duration)(&job.Timeout), "timeout", "stop the job after this long, and say which processes were still running")
	job.Grace = 5 * time.Second
	flags.Var((*cli.Duration)(&job.Grace), "grace", "how long a stopped process has between SIGTERM and SIGKILL")
	return command
}

func checkLaunch(job launch.Job) error {
	switch {
	case job.Workers == 0:
		return exit.Usagef("--world (-n): missing: give the number of workers")
	case job.Workers > launch.MaxProcesses-job.Servers:
		return exit.Usagef("--world (-n): the limit is %d processes, servers included", launch.MaxProcesses)
	case job.Servers > 0 && job.Launcher != env.Paddle:
		return exit.Usagef("--servers needs --launcher paddle")
	}
	return nil
}

func launchStatus(err error) error {
	if _, failed := errors.AsType[*launch.JobError](err); failed {
		return exit.With(exit.No, err)
	}
	if _, cannotRun := errors.AsType[*launch.ProgramError](err); cannotRun {
		return exit.With(exit.Usage, err)
	}
	return err
}
