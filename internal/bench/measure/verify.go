package measure

import (
	"cmp"
	"slices"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// This file checks the data of every measurement. Before a test, each 8-byte word of its chunks gets a
// value of its own, so two addresses that reach the same cell are caught. The read kernels compare all
// that they load while they are timed. Writes and copies are verified after their last launch.

// queuePatternKernel queues the fill or the verify kernel over a range of device memory.
func (c *card) queuePatternKernel(name string, stream *driver.Stream, at driver.Address, bytes int64, pattern kernels.Pattern) error {
	const width = 16
	function, err := c.function(name)
	if err != nil {
		return err
	}
	threads := c.firstShape().threads
	blocks := kernels.Tiles(bytes/width, threads, kernels.DefaultUnroll)
	span := kernels.Span{Address: uint64(at), Elements: uint64(bytes / width), Blocks: uint64(blocks)}
	return stream.Launch(function, blocks, threads, kernels.Launch{Span: span, Pattern: pattern, Log: uint64(c.log.Address)}.Bytes())
}

// drainMismatchLog waits for the stream, and returns and clears what the card's kernels have logged.
func (c *card) drainMismatchLog(stream *driver.Stream) (log kernels.MismatchLog, err error) {
	if err := cmp.Or(stream.Download(c.staging, c.log.Address, c.log.Size), stream.Synchronize()); err != nil {
		return log, err
	}
	if log, err = kernels.DecodeMismatchLog(c.staging.Bytes); err != nil || log.Count == 0 {
		return log, err
	}
	return log, cmp.Or(stream.Zero(c.log.Address, c.log.Size), stream.Synchronize())
}

// mismatches describes wrong words in address order, by their offset from origin.
func mismatches(wrong []kernels.Mismatch, origin driver.Address, expected func(address uint64) uint64, during string) []bandwidth.Mismatch {
	var found []bandwidth.Mismatch
	for _, m := range wrong {
		found = append(found, bandwidth.NewMismatch(int64(m.Address-uint64(origin)), expected(m.Address), m.Flipped, during))
	}
	slices.SortStableFunc(found, func(a, b bandwidth.Mismatch) int { return cmp.Compare(a.Offset, b.Offset) })
	return found
}

// dataCheck fills some chunks of the scratch memory before a test, and verifies them after it.
type dataCheck struct {
	card   *card
	test   bandwidth.Test
	chunks []bandwidth.Chunk // in address order
	// pattern is what a read should find, a write should leave, and a copy should move.
	pattern kernels.Pattern
}

// newDataCheck fills the chunks so that a kernel that misses an element is caught. The write test's
// pattern is the inverse of the read test's, so between them every bit is seen in both states.
func (c *card) newDataCheck(test bandwidth.Test, chunks []bandwidth.Chunk, run int) (*dataCheck, error) {
	seed := uint64(2 * run)
	if test.Plain() == bandwidth.Copy {
		seed++
	}
	before := kernels.NewPattern(uint64(c.scratch.Address), seed)
	k := &dataCheck{card: c, test: test, chunks: chunks, pattern: before}
	if test.Plain() == bandwidth.Write {
		k.pattern = before.Inverse()
	}
	for _, chunk := range chunks {
		if err := c.queuePatternKernel(kernels.Fill, c.stream, c.scratch.Address.Add(chunk.Start), chunk.Size, before); err != nil {
			return nil, err
		}
	}
	return k, c.stream.Synchronize()
}

// finish verifies the chunks, adds wrong words to the card's result, and says if there were any.
func (k *dataCheck) finish() (wrong bool, err error) {
	c := k.card
	for _, chunk := range k.chunks {
		if err := k.verify(c.scratch.Address.Add(chunk.Start), chunk.Size); err != nil {
			return false, err
		}
	}
	log, err := c.drainMismatchLog(c.stream)
	c.result.WrongReads += log.Count
	c.result.Mismatches = bandwidth.KeepMismatches(c.result.Mismatches, mismatches(k.faults(log.Kept()), c.scratch.Address, k.expected, string(k.test)))
	return log.Count > 0, err
}

func (k *dataCheck) verify(at driver.Address, bytes int64) error {
	c := k.card
	switch k.test.Plain() {
	case bandwidth.Write:
		return c.queuePatternKernel(kernels.Verify, c.stream, at, bytes, k.pattern)
	case bandwidth.Copy:
		target := at.Add(bytes / 2)
		return cmp.Or(
			c.queuePatternKernel(kernels.Verify, c.stream, at, bytes/2, k.pattern),
			c.queuePatternKernel(kernels.Verify, c.stream, target, bytes/2, k.pattern.Moved(uint64(at), uint64(target))))
	default:
		return nil // The read kernels compare as they go.
	}
}

// source returns the address whose pattern should be at an address after the test.
func (k *dataCheck) source(address uint64) uint64 {
	offset := int64(address - uint64(k.card.scratch.Address))
	for _, chunk := range k.chunks {
		if k.test.Plain() == bandwidth.Copy && offset >= chunk.Start+chunk.Size/2 && offset < chunk.End() {
			return address - uint64(chunk.Size/2)
		}
	}
	return address
}

func (k *dataCheck) expected(address uint64) uint64 { return k.pattern.Word(k.source(address)) }

// faults returns the wrong words that show a fault at their own address. When a word is wrong in the
// source of a copy, it is also wrong in the target, but the target's memory is not to blame.
func (k *dataCheck) faults(wrong []kernels.Mismatch) []kernels.Mismatch {
	return slices.DeleteFunc(slices.Clone(wrong), func(m kernels.Mismatch) bool {
		original := kernels.Mismatch{Address: k.source(m.Address), Flipped: m.Flipped}
		return original != m && slices.Contains(wrong, original)
	})
}
