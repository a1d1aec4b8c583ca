package measure

import (
	"cmp"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// flow is one direction of a link: repeated copies from a source to a target.
type flow struct {
	issuer         *linkEnd // whose stream it is
	receiver       *linkEnd // the issuer itself, for a copy to or from the host
	stream         *driver.Stream
	copy           func() error
	source, target buffer
	seed           uint64 // differs for each source
}

// buffer is one end of a flow. Patterns are given as if it began at address 0.
type buffer interface {
	fill(kernels.Pattern) error
	verify(pattern kernels.Pattern, during string) ([]bandwidth.Mismatch, error)
}

func (p *linkEnd) upload() flow {
	return flow{
		issuer: p, receiver: p, stream: p.uploadStream,
		copy:   func() error { return p.uploadStream.Upload(p.in.Address, p.hostOut, p.in.Size) },
		source: hostBuffer{p.hostOut}, target: cardBuffer{p.card, p.patternStreams[p.place], p.in},
	}
}

func (p *linkEnd) download() flow {
	stream := p.sendStreams[p.place]
	return flow{
		issuer: p, receiver: p, stream: stream, seed: uint64(p.place + 1),
		copy:   func() error { return stream.Download(p.hostIn, p.out.Address, p.out.Size) },
		source: cardBuffer{p.card, p.patternStreams[p.place], p.out}, target: hostBuffer{p.hostIn},
	}
}

func (p *linkEnd) sendTo(peer *linkEnd) flow {
	stream := p.sendStreams[peer.place]
	return flow{
		issuer: p, receiver: peer, stream: stream, seed: uint64(p.place + 1),
		copy:   func() error { return stream.Send(peer.context, peer.in.Address, p.out.Address, p.out.Size) },
		source: cardBuffer{p.card, p.patternStreams[peer.place], p.out}, target: cardBuffer{peer.card, peer.patternStreams[p.place], peer.in},
	}
}

func (f flow) pattern() kernels.Pattern { return kernels.NewPattern(0, f.seed) }

// prepare fills the target with the inverse of the source, so that any bit which the copy misses is caught.
func (f flow) prepare() error {
	return cmp.Or(f.source.fill(f.pattern()), f.target.fill(f.pattern().Inverse()))
}

// queueBothWays queues two flows so that an interval on the first one's stream holds the copies of both.
func queueBothWays(a, b flow) func(launches int) error {
	fork, join := a.issuer.syncEvent, b.issuer.syncEvent
	return func(launches int) error {
		return cmp.Or(
			a.stream.Record(fork), b.stream.Await(fork),
			repeated(func() error { return cmp.Or(a.copy(), b.copy()) })(launches),
			b.stream.Record(join), a.stream.Await(join))
	}
}

type hostBuffer struct{ *driver.HostBuffer }

func (b hostBuffer) fill(pattern kernels.Pattern) error {
	pattern.Fill(b.Bytes)
	return nil
}

func (b hostBuffer) verify(pattern kernels.Pattern, during string) ([]bandwidth.Mismatch, error) {
	log := pattern.Verify(b.Bytes)
	return mismatches(log.Kept(), 0, pattern.Word, during), nil
}

type cardBuffer struct {
	card   *card
	stream *driver.Stream
	*driver.Buffer
}

func (b cardBuffer) fill(pattern kernels.Pattern) error {
	return cmp.Or(b.card.queuePatternKernel(kernels.Fill, b.stream, b.Address, b.Size, pattern.Moved(0, uint64(b.Address))), b.stream.Synchronize())
}

func (b cardBuffer) verify(pattern kernels.Pattern, during string) ([]bandwidth.Mismatch, error) {
	pattern = pattern.Moved(0, uint64(b.Address))
	if err := b.card.queuePatternKernel(kernels.Verify, b.stream, b.Address, b.Size, pattern); err != nil {
		return nil, err
	}
	log, err := b.card.drainMismatchLog(b.stream)
	return mismatches(log.Kept(), b.Address, pattern.Word, during), err
}
