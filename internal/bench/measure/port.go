package measure

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// port is a card's side of its links. The card's context owns all of it.
type port struct {
	*card
	// Indexed by the peer's place in the run. A card's own place serves its link to the host.
	local []*driver.Stream // fills and verifies the buffers
	comm  []*driver.Stream // sends
	// remote carries what the card receives from the host, beside what comm sends to it.
	remote *driver.Stream

	place           int
	out, in         *driver.Buffer
	hostOut, hostIn *driver.HostBuffer
	mark            *driver.Event // joins the two streams of a both-ways copy
}

func (c *card) newPort(place, peers int) (p *port, err error) {
	p = &port{card: c, place: place}
	keep := func(next error) { err = cmp.Or(err, next) }
	for _, streams := range []*[]*driver.Stream{&p.local, &p.comm} {
		_, next := grow(streams, peers, c.context.NewStream)
		keep(next)
	}
	var next error
	p.remote, next = c.context.NewStream()
	keep(next)
	p.mark, next = c.context.NewEvent()
	keep(next)
	for _, buffer := range []**driver.Buffer{&p.out, &p.in} {
		if *buffer, next = c.context.Allocate(c.options.LinkSize); next != nil {
			keep(fmt.Errorf("a buffer of --link-size %s: %w", bandwidth.FormatBytes(c.options.LinkSize), next))
		}
	}
	return p, err
}

func (p *port) end() bandwidth.End { return bandwidth.CardEnd(p.result.ID) }

func (p *port) pinHostMemory() (err error) {
	if p.hostOut, err = p.context.AllocateHost(p.options.LinkSize); err != nil {
		return err
	}
	p.hostIn, err = p.context.AllocateHost(p.options.LinkSize)
	return err
}

// connect enables peer access both ways, or says why there is none. A refusal is no error: copies
// then go through the host. Access that works only one way is given up, because the driver does
// not say which route a copy then takes.
func connect(a, b *port) (refusal string, err error) {
	if refusal, err = a.reach(b); refusal != "" || err != nil {
		return refusal, err
	}
	if refusal, err = b.reach(a); refusal != "" {
		err = a.context.DisablePeer(b.context)
	}
	return refusal, err
}

func (p *port) reach(peer *port) (refusal string, err error) {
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
