package bench

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/bench/render"
	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/finding"
)

// settings are the flags. resolve turns those that depend on each other into Options.
type settings struct {
	bandwidth.Options
	output output

	devices, chunks, tests, modes, pools, kinds, links, gates list

	sweep    bool
	baseline string
	ignored  finding.Ignored

	dryRun          bool
	deviceMemory    int64
	multiprocessors int
}

func newSettings() *settings {
	return &settings{Options: bandwidth.DefaultOptions(), output: output{format: render.Table}}
}

func (s *settings) define(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.SetNormalizeFunc(normalizeName)
	s.defineSelection(flags)
	s.defineMethod(flags)
	s.defineGate(flags)
	s.output.define(flags)
	flags.BoolVar(&s.dryRun, "dry-run", false, "print the plan and measure nothing")
	flags.Var(parsed(&s.deviceMemory, "", alignedSize), "device-memory", "for --dry-run with no GPU: a card's free memory, a `SIZE` such as 16GiB")
	flags.Var(parsed(&s.multiprocessors, "", count(1<<16, 0)), "multiprocessors", "with --device-memory: the card's `NUMBER` of them, to work out the block pools")
}

func (s *settings) defineSelection(flags *pflag.FlagSet) {
	selection := &s.Selection
	flags.VarP(&s.devices, "devices", "d", "`IDS` of the cards (default all)")
	cli.AddAlias(flags, "devices", "device")
	flags.VarP(&s.chunks, "arbitrary", "a", "`CHUNKS` as START:SIZE, in GiB or with a unit")
	flags.VarP(parsed(&selection.ChunkSize, "", bandwidth.ParseChunkSize), "chunk-size", "c", "measure every chunk of this `SIZE`, in GiB or with a unit (default: sampled chunks of up to 1GiB)")
	flags.VarP(parsed(&s.FreeShare, "0.95", positiveShare), "free-mem-fraction", "f", "`SHARE` of the free memory to take as scratch")
	flags.VarP(&s.tests, "test", "t", bandwidth.Tests.String()+" (default read write copy)")
	flags.VarP(&s.modes, "mode", "m", bandwidth.Modes.String()+" (default seq)")
	flags.VarP(&s.pools, "block-pool", "b", bandwidth.Pools.String()+" (default auto)")
	flags.VarP(&s.kinds, "kind", "k", bandwidth.Kinds.String()+" (default int4)")
	flags.BoolVar(&s.sweep, "sweep", false, "take O2's defaults: -c 1 -m all -b sb mb ab -k all -l 10")
	flags.VarP(parsed(&selection.Blocks, "", count(bandwidth.MaxBlocks, 0, "-1")), "blocks", "g", "`NUMBER` of blocks of the pool cb")
	flags.VarP(parsed(&selection.Threads, "", count(1024, 0, "-1")), "threads", "j", "`NUMBER` of threads in a block (default the most, or as tuned for auto)")
	flags.VarP(parsed(&selection.ThreadShare, "1", positiveShare), "thread-pool", "e", "`SHARE` of those threads to use")
	flags.VarP(parsed(&s.Prime, "", count[int64](bandwidth.MaxPrime, bandwidth.DefaultPrime, "0")), "prime", "p", "`STRIDE` of the r tests, raised until it visits every element")
	flags.VarP(parsed(&s.Streams, "8", count(1024, 0)), "streams", "s", "`NUMBER` of streams of the mode con")
	flags.Var(&s.links, "links", bandwidth.LinkKinds.String()+" (default all)")
	flags.Var(parsed(&s.LinkSize, bandwidth.FormatBytes(s.LinkSize), alignedSize), "link-size", "`SIZE` of one copy over a link")
}

func (s *settings) defineMethod(flags *pflag.FlagSet) {
	flags.VarP(parsed(&s.Launches, "", count(100_000, 0)), "launches", "l", "`NUMBER` of launches in one sample (default 1ms worth, at most 10)")
	flags.VarP(parsed(&s.Runs, "1", count(1000, 0)), "nruns", "n", "`NUMBER` of times to measure each case")
	flags.Var(parsed(&s.SampleBudget, s.SampleBudget.String(), duration(0)), "sample-budget", "`DURATION` after which a figure need not be stable")
	flags.Var(parsed(&s.SweepBudget, s.SweepBudget.String(), duration(0)), "sweep-budget", "`DURATION` for a card's sampled chunks; 0 visits them all")
	flags.Var(parsed(&s.Timeout, s.Timeout.String(), duration(time.Millisecond)), "timeout", "`DURATION` after which a call into the driver has hung")
}

func (s *settings) defineGate(flags *pflag.FlagSet) {
	gate := &s.Gate
	flags.Var(&s.gates, "gate", "what to judge against: "+bandwidth.Standards.String()+" (default all)")
	flags.Var(parsed(&gate.PeakShare, percentText(gate.PeakShare), gateShare), "min-peak", "least `SHARE` of the memory's rated peak")
	flags.Var(parsed(&gate.LinkShare, percentText(gate.LinkShare), gateShare), "min-link-peak", "least `SHARE` of a host link's or NVLink's rated peak")
	flags.StringVar(&s.baseline, "baseline", "", "JSON `FILE` of an earlier run on a healthy machine of the same build")
	flags.Var(parsed(&gate.GPUs, "", count(1024, 0)), "gpus", "least `NUMBER` of cards that the machine must have, whatever the device mask (default: the baseline's)")
	flags.Var(parsed(&gate.Tolerance, percentText(gate.Tolerance), gateShare), "tolerance", "`SHARE` by which a figure may trail the baseline or the other cards")
	flags.BoolVar(&gate.Strict, "strict", false, "exit with 1 on a warning too")
	flags.Var(&s.ignored, "ignore", finding.IgnoredUsage)
}
