package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// layoutFlags are a job's parallel configuration.
type layoutFlags struct {
	config ranks.Config
	sizes  []string
}

func (f *layoutFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.config.Framework, "framework", "", "the `NAME` of the framework: "+strings.Join(ranks.Frameworks(), ", "))
	flags.Var((*count)(&f.config.World), "world", "the number of ranks (default: the product of the sizes)")
	flags.StringArrayVar(&f.sizes, "sizes", nil, "the `SIZES` of the axes, such as dp=2,pp=2,tp=8; dp is inferred, and any other defaults to 1. For devicemesh, your own names, slowest first")
	flags.StringVar(&f.config.Mode, "mode", "", "ColossalAI's tensor `MODE`: 1d, 2d, 2.5d, 3d or sequence")
	flags.Var((*count)(&f.config.Depth), "depth", "the depth of mode 2.5d (default 1)")
	flags.StringVar(&f.config.Order, "order", "", "the `AXES` in order, such as tp-cp-ep-dp-pp: fastest first for Megatron, slowest first for Paddle")
}

// layout builds the layout from base, with the flags that were given in place of its fields.
func (f *layoutFlags) layout(base ranks.Config) (*ranks.Layout, error) {
	c := ranks.Config{
		Framework: cmp.Or(f.config.Framework, base.Framework), World: cmp.Or(f.config.World, base.World), Factors: base.Factors,
		Mode: cmp.Or(f.config.Mode, base.Mode), Depth: cmp.Or(f.config.Depth, base.Depth), Order: cmp.Or(f.config.Order, base.Order),
	}
	if f.sizes != nil {
		var err error
		if c.Factors, err = ranks.ParseSizes(strings.Join(f.sizes, ",")); err != nil {
			return nil, err
		}
	}
	return ranks.New(c)
}

// asFlagError names the flag behind an error of ranks.New; the fields are named as the flags are.
func asFlagError(err error) error {
	if fault, ok := errors.AsType[*ranks.Error](err); ok {
		return exit.Usagef("--%w", fault)
	}
	return err
}

// choice is a flag with a few allowed values.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func choiceOf[T ~string](value *T, allowed ...T) pflag.Value { return choice[T]{value, allowed} }

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(c.allowed), "[]"), " ", "|")
}

func (c choice[T]) Set(text string) error {
	if !slices.Contains(c.allowed, T(text)) {
		return fmt.Errorf("choose one of %s", c.Type())
	}
	*c.value = T(text)
	return nil
}
