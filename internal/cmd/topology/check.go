package topology

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/jobfile"
	"github.com/gpuci/gpuci/internal/topology/live"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
	"github.com/gpuci/gpuci/internal/topology/view"
)

type checkOptions struct {
	layout                layoutFlags
	machines              machineFlags
	env                   envFlags
	output                OutputFlags
	self                  bool
	expect, svg, colourBy string
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check [JOB_FILE]",
		Short: "Place a job's ranks on its machines, and report how each group is connected",
		Long: `Takes a job from flags or from a YAML or JSON file; a flag overrides the file. Exits with 1 on an
error finding, and on a warning too with --strict.`,
		Example: `  gpuci-topology check --framework megatron --world 32 --sizes tp=8,pp=2 --topo topo.txt
  gpuci-topology check job.yaml --strict --svg job.svg
  gpuci-topology check --framework vllm --sizes tp=16 --hostfile hosts --nvlink-domain 72
  gpuci-topology check job.yaml --live --devices 0,3,1,2
  gpuci-topology launch -n 32 -- gpuci-topology check job.yaml --self`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	o.layout.addFlags(flags)
	o.machines.addFlags(flags)
	o.env.addFlags(flags)
	flags.BoolVar(&o.self, "self", false, "check this process's environment, and only its own expected local ranks")
	flags.StringVar(&o.expect, "expect", "", "a YAML or JSON `FILE` that maps each kind to the expected local ranks")
	flags.StringVar(&o.svg, "svg", "", "draw the nodes, GPUs and groups into this `FILE`")
	flags.StringVar(&o.colourBy, "color-by", "", "the `KIND` whose groups the grid shows (default: tp, or else the busiest)")
	o.output.AddFlags(flags)
	command.MarkFlagsMutuallyExclusive("live", "topo")
	command.MarkFlagsMutuallyExclusive("live", "p2p")
	command.MarkFlagsMutuallyExclusive("hostfile", "nodes")
	command.MarkFlagsMutuallyExclusive("cards", "gpus-per-node")
	command.MarkFlagsMutuallyExclusive("self", "env-file")
	return command
}

func (o *checkOptions) run(command *cobra.Command, args []string) error {
	job, err := o.job(command, args)
	if err != nil {
		return err
	}
	kind, err := job.Layout.Kind(cmp.Or(o.colourBy, job.Layout.Busiest()))
	if err != nil {
		return exit.Usagef("--color-by: %w", err)
	}
	result := placement.Check(job)
	if err := o.output.Silence(result.Findings); err != nil {
		return err
	}
	if o.svg != "" {
		if len(result.Nodes) == 0 {
			return exit.Usagef("--svg: there are no machines to draw; give --topo, --live or --gpus-per-node")
		}
		if err := document.WriteFile(o.svg, view.SVG(result, kind)); err != nil {
			return err
		}
	}
	switch out, style := command.OutOrStdout(), o.output.Style(command); {
	case o.output.JSON:
		err = view.CheckJSON(out, result)
	case o.self:
		err = style.Self(out, result, int(job.Environment.Processes[0].WorkerIndex))
	default:
		err = style.Check(out, result, kind)
	}
	return o.output.Verdict(result.Findings, err)
}

// job joins the file, if there is one, and the flags.
func (o *checkOptions) job(command *cobra.Command, args []string) (job placement.Job, err error) {
	file := &jobfile.File{}
	if len(args) > 0 {
		if file, err = jobfile.Load(args[0]); err != nil {
			return job, err
		}
	}
	o.output.ignored = append(o.output.ignored, file.Ignore...)
	if job.Layout, err = o.layout.layout(file.Config); err != nil {
		if fault, ok := errors.AsType[*ranks.Error](err); ok && len(args) > 0 && !command.Flags().Changed(fault.Field) {
			return job, file.Locate(err)
		}
		return job, asFlagError(err)
	}
	if job.Machines, err = o.machines.apply(file.Machines); err != nil {
		return job, err
	}
	job.NVLinkDomain = cmp.Or(o.machines.domain, file.NVLinkDomain)
	if err := job.CheckDomain(); err != nil {
		return job, exit.Usagef("--nvlink-domain: %w", err)
	}
	if o.expect != "" {
		if file.Expect, err = jobfile.LoadTable(o.expect); err != nil {
			return job, err
		}
	}
	if job.Expected, err = file.Expect.For(job.Layout); err != nil {
		return job, err
	}
	return job, o.addEnvironment(&job, file)
}

func (o *checkOptions) addEnvironment(job *placement.Job, file *jobfile.File) (err error) {
	o.env.options.PaddleMode = cmp.Or(o.env.options.PaddleMode, file.PaddleMode)
	o.env.options.World, o.env.options.Prologue = job.Layout.World, job.Layout.StartsOwnRanks()
	switch {
	case o.self:
		return o.addSelf(job)
	case len(o.env.files) > 0:
		job.Environment, err = o.env.read(o.env.files)
	case len(file.EnvFiles) > 0:
		job.Environment, err = o.env.read(file.EnvFiles)
	}
	return err
}

// addSelf adds this process's environment, and with --live checks it against this machine.
func (o *checkOptions) addSelf(job *placement.Job) (err error) {
	if o.machines.live {
		o.env.options.Hardware = live.Hardware(o.machines.liveCards)
	}
	if job.Environment, err = o.env.read(nil); err != nil {
		return err
	}
	self := job.Environment.Processes[0]
	if self.Role != env.Agent {
		job.Expected = placement.OnlyRank(job.Expected, int(self.WorkerIndex))
	}
	if o.machines.live && o.machines.devices == "" {
		job.Machines = placement.AsSeenBy(self, job.Machines)
	}
	return nil
}
