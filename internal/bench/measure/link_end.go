package measure

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// linkEnd holds the streams and buffers with which one card measures its links. The card's context owns them.
type linkEnd struct {
	*card
	// Both lists have a stream for each card of the run. The one at this card's own index serves its link to the host.
	patternStreams []*driver.Stream // fills and verifies the buffers
	sendStreams    []*driver.Stream // copies to the peer
	// uploadStream carries what the card receives from the host, so that an upload and a download can overlap.
	uploadStream *driver.Stream

	place           int
	out, in         *driver.Buffer
	hostOut, hostIn *driver.HostBuffer
	syncEvent       *driver.Event // joins the two streams of a both-ways copy
}

func (c *card) newLinkEnd(place, peers int) (p *linkEnd, err error) {
	p = &linkEnd{card: c, place: place}
	keep := func(next error) { err = cmp.Or(err, next) }
	for _, streams := range []*[]*driver.Stream{&p.patternStreams, &p.sendStreams} {
		_, next := grow(streams, peers, c.context.NewStream)
		keep(next)
	}
	var next error
	p.uploadStream, next = c.context.NewStream()
	keep(next)
	p.syncEvent, next = c.context.NewEvent()
	keep(next)
	for _, buffer := range []**driver.Buffer{&p.out, &p.in} {
		if *buffer, next = c.context.Allocate(c.options.LinkSize); next != nil {
			keep(fmt.Errorf("a buffer of --link-size %s: %w", bandwidth.FormatBytes(c.options.LinkSize), next))
		}
	}
	return p, err
}

func (p *linkEnd) end() bandwidth.End { return bandwidth.CardEnd(p.result.ID) }

func (p *linkEnd) pinHostMemory() (err error) {
	if p.hostOut, err = p.context.AllocateHost(p.options.LinkSize); err != nil {
		return err
	}
	p.hostIn, err = p.context.AllocateHost(p.options.LinkSize)
	return err
}

// connect enables peer access both ways, or says why there is none. A refusal is no error: copies
// then go through the host. Access that works only one way is given up, because the driver does
// not say which route a copy then takes.
func connect(a, b *linkEnd) (refusal string, err error) {
	if refusal, err = a.enablePeerAccess(b); refusal != "" || err != nil {
		return refusal, err
	}
	if refusal, err = b.enablePeerAccess(a); refusal != "" {
		err = a.context.DisablePeer(b.context)
	}
	return refusal, err
}

func (p *linkEnd) enablePeerAccess(peer *linkEnd) (refusal string, err error) {
	offered, err := p.device.CanAccess(peer.device)
	if err != nil {
		return "", err
	}
	if !offered {
		return "the driver offers no peer access", nil
	}
	err = p.context.EnablePeer(peer.context)
	if _, refused := errors.AsType[driver.CodeError](err); refused {
		return fmt.Sprintf("%s could not enable peer access to %s: %v", p.end(), peer.end(), err), nil
	}
	return "", err
}
