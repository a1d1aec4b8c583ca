package measure

import (
	"cmp"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// shape is a variant of a kernel and the dimensions of its launch. The tuning pass chooses one.
type shape struct {
	unroll    int
	streaming bool
	threads   int
	// resident asks for a grid-stride loop, with as many blocks as the card runs at once. Otherwise
	// there is a block for each tile of the data.
	resident bool
}

// launch is a kernel that is ready to be queued.
type launch struct {
	kernel          string
	function        *driver.Function
	blocks, threads int
	stride          int64
	argument        []byte
}

func (l *launch) on(stream *driver.Stream) func(launches int) error {
	return repeated(func() error { return stream.Launch(l.function, l.blocks, l.threads, l.argument) })
}

// shapeOf returns the tuned shape for the launches that it was tuned on. Any other case gets a
// fixed one: the tuning pass may choose differently on each card and run, and those choices are
// equally fast only where they were compared.
func (c *card) shapeOf(k bandwidth.Case) shape {
	if k.Mode == bandwidth.Concurrent {
		k.Mode = bandwidth.Sequential
	}
	if k.Tuned() {
		return c.shapes[k.Test]
	}
	s := c.firstShape()
	s.threads = cmp.Or(k.Threads, s.threads)
	// A grid-stride loop pays off if each thread starts with a division or a search, or if a tile is so small
	// that starting blocks would be the limit.
	s.resident = k.Test.Strided() || k.Mode == bandwidth.Distributed || k.Kind != bandwidth.Int4
	return s
}

// newLaunch prepares one kernel over the chunks. For several it fills the card's one table of
// spans, so only the latest such launch may be used.
func (c *card) newLaunch(k bandwidth.Case, s shape, chunks []bandwidth.Chunk, pattern kernels.Pattern) (l *launch, err error) {
	kernel := kernels.Kernel{Operation: string(k.Test), Width: k.Kind.Width(), Unroll: s.unroll, Streaming: s.streaming}
	l = &launch{kernel: kernel.Name(), blocks: k.Blocks, threads: s.threads}
	if l.function, err = c.function(l.kernel); err != nil {
		return nil, err
	}
	if l.blocks == 0 {
		if l.blocks, err = autoBlocks(l.function, s, elements(k, bandwidth.TotalSize(chunks))); err != nil {
			return nil, err
		}
		l.blocks = max(l.blocks, len(chunks))
	}
	spans := c.spans(k, chunks, l.blocks)
	argument := kernels.Launch{Span: spans[0], Pattern: pattern, Log: uint64(c.log.Address)}
	if len(spans) > 1 {
		argument.Table, argument.TableSize = uint64(c.table.Address), uint64(len(spans))
		err = c.uploadTable(spans)
	}
	l.stride, l.argument = int64(spans[0].Stride), argument.Bytes()
	return l, err
}

func autoBlocks(function *driver.Function, s shape, elements int64) (int, error) {
	tiles := kernels.Tiles(elements, s.threads, s.unroll)
	if !s.resident {
		return tiles, nil
	}
	resident, err := function.Resident(s.threads)
	return min(resident, tiles), err
}

// elements returns how many elements a kernel walks in so many bytes.
func elements(k bandwidth.Case, bytes int64) int64 {
	if k.Test.Plain() == bandwidth.Copy {
		bytes /= 2
	}
	return bytes / int64(k.Kind.Width())
}

func (c *card) spans(k bandwidth.Case, chunks []bandwidth.Chunk, blocks int) []kernels.Span {
	spans := make([]kernels.Span, len(chunks))
	first := 0
	for i, share := range bandwidth.SplitBlocks(blocks, chunks) {
		count := elements(k, chunks[i].Size)
		spans[i] = kernels.Span{
			Address: uint64(c.scratch.Address.Add(chunks[i].Start)), Elements: uint64(count),
			FirstBlock: uint64(first), Blocks: uint64(share),
		}
		if k.Test.Strided() {
			spans[i].Stride = uint64(bandwidth.Stride(c.options.Prime, count))
		}
		first += share
	}
	return spans
}

func (c *card) uploadTable(spans []kernels.Span) error {
	bytes := copy(c.staging.Bytes, kernels.Table(spans))
	if err := c.stream.Upload(c.table.Address, c.staging, int64(bytes)); err != nil {
		return err
	}
	return c.stream.Synchronize()
}
