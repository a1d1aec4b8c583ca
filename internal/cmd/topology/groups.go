package topology

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/topology/ranks"
	"github.com/gpuci/gpuci/internal/topology/view"
)

type groupsOptions struct {
	layoutFlags
	kinds []string
	rank  string
	json  bool
}

func newGroupsCommand() *cobra.Command {
	var o groupsOptions
	command := &cobra.Command{
		Use:   "groups --framework NAME --world N --sizes AXIS=N,...",
		Short: "List the process groups that a framework will build",
		Example: `  gpuci-topology groups --framework colossalai --world 32 --sizes pp=2,tp=8 --mode 3d --rank 21
  gpuci-topology groups --framework megatron --world 64 --sizes tp=4,cp=2,ep=8,expert-tp=1 --json
  gpuci-topology groups --framework paddle --sizes dp=2,sharding=2,tp=4 --kind dp-sharding`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	o.addFlags(command.Flags())
	command.Flags().StringSliceVar(&o.kinds, "kind", nil, "show only these `KINDS`; any axes may be combined, as in tp-pp")
	command.Flags().StringVar(&o.rank, "rank", "", "show this `RANK`'s local ranks and groups")
	command.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return command
}

func (o *groupsOptions) run(command *cobra.Command) error {
	layout, err := o.layout(ranks.Config{})
	if err != nil {
		return asFlagError(err)
	}
	kinds, err := o.chosenKinds(layout)
	if err != nil {
		return err
	}
	rank := -1
	if command.Flags().Changed("rank") {
		if rank, err = strconv.Atoi(o.rank); err != nil || rank < 0 || rank >= layout.World {
			return exit.Usagef("--rank: %q is not a rank of a world of %d, which runs from 0 to %d", o.rank, layout.World, layout.World-1)
		}
	}
	if layout.Caveat != "" {
		cli.Say(command, "warning: %s", layout.Caveat)
	}
	switch out := command.OutOrStdout(); {
	case o.json:
		return view.GroupsJSON(out, layout, kinds, rank)
	case rank >= 0:
		return view.Rank(out, layout, kinds, rank)
	default:
		return view.Groups(out, layout, kinds)
	}
}

func (o *groupsOptions) chosenKinds(layout *ranks.Layout) ([]ranks.Kind, error) {
	if len(o.kinds) == 0 {
		return layout.Kinds, nil
	}
	var kinds []ranks.Kind
	for _, name := range o.kinds {
		kind, err := layout.Kind(name)
		if err != nil {
			return nil, exit.Usagef("--kind: %w", err)
		}
		if !slices.ContainsFunc(kinds, func(k ranks.Kind) bool { return k.Name == kind.Name }) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}
