package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// measureLinks measures one link at a time, since links share switches and host memory. A card
// that has failed is left out: its verdict is already not healthy.
func (r *run) measureLinks(ctx context.Context) {
	if len(r.Links) == 0 || ctx.Err() != nil {
		return
	}
	var ends []*linkEnd
	cards := r.workingCards()
	for place, c := range cards {
		p, err := c.newLinkEnd(place, len(cards))
		if c.fail(err); err == nil {
			ends = append(ends, p)
		}
	}
	if slices.Contains(r.Links, bandwidth.HostLinks) {
		for _, p := range ends {
			p.fail(r.measureHostLinks(ctx, p))
		}
	}
	if slices.Contains(r.Links, bandwidth.PeerLinks) {
		r.measurePeerLinks(ctx, slices.DeleteFunc(ends, (*linkEnd).failed))
	}
}

func (r *run) measureHostLinks(ctx context.Context, p *linkEnd) error {
	if err := p.pinHostMemory(); err != nil {
		return err
	}
	up := bandwidth.Link{From: bandwidth.Host, To: p.end(), Route: bandwidth.Direct, Reason: "the host memory is pinned"}
	if up.PeakGBs = p.monitor.pciePeak(); up.PeakGBs > 0 {
		up.Medium = bandwidth.PCIe
	}
	r.addLinks(ctx, up, p.upload(), p.download())
	return nil
}

func (r *run) measurePeerLinks(ctx context.Context, ends []*linkEnd) {
	for i, a := range ends {
		for _, b := range ends[i+1:] {
			if !a.failed() && !b.failed() {
				r.measurePair(ctx, a, b, len(ends)-1 > maxPeers)
			}
		}
	}
}

// maxPeers is how many peers a card without an NVSwitch can have at once.
const maxPeers = 8

// measurePair measures the links between two cards. It leaves peer access enabled, so that they can be
// measured again. If overPeerLimit says that the machine has too many cards for that, it disables the
// access afterwards, unless a link needs a retry.
func (r *run) measurePair(ctx context.Context, a, b *linkEnd, overPeerLimit bool) {
	link := bandwidth.Link{From: a.end(), To: b.end(), Route: bandwidth.Direct, Reason: "peer access is enabled"}
	refusal, err := connect(a, b)
	if err != nil {
		r.report.Links = append(r.report.Links, &bandwidth.Link{From: link.From, To: link.To, BothWays: true, Error: err.Error()})
		return
	}
	if refusal != "" {
		link.Route, link.Reason = bandwidth.ThroughHost, refusal
	}
	link.Medium, link.PeakGBs = ratingBetween(a.card, b.card)
	first := len(r.report.Links)
	r.addLinks(ctx, link, a.sendTo(b), b.sendTo(a))
	if !overPeerLimit || refusal != "" {
		return
	}
	if r.Gate.Judge(r.report); !slices.ContainsFunc(r.report.Links[first:], (*bandwidth.Link).Doubtful) {
		a.fail(a.context.DisablePeer(b.context))
		b.fail(b.context.DisablePeer(a.context))
	}
}

// addLinks measures a link one way, the other way, and both ways at once.
func (r *run) addLinks(ctx context.Context, link bandwidth.Link, there, back flow) {
	reverse, both := link, link
	reverse.From, reverse.To = link.To, link.From
	both.BothWays, both.PeakGBs = true, 2*link.PeakGBs
	r.addLink(ctx, link, there)
	r.addLink(ctx, reverse, back)
	r.addLink(ctx, both, there, back)
}

// addLink measures one flow, or two at once, and adds the link to the report whatever happens.
func (r *run) addLink(ctx context.Context, link bandwidth.Link, flows ...flow) {
	if ctx.Err() != nil || slices.ContainsFunc(flows, func(f flow) bool { return f.issuer.peerHang || f.receiver.peerHang }) {
		return
	}
	link.Size = r.LinkSize
	r.report.Links = append(r.report.Links, &link)
	r.progress.report("link %s", &link)
	measure := func(ctx context.Context, e sampleLimits) (bandwidth.Figure, error) {
		return measureLink(ctx, e, &link, flows)
	}
	var err error
	if link.Figure, err = measure(ctx, sampleLimitsOf(&r.Options)); err != nil {
		link.Error = err.Error()
		return
	}
	issuer := flows[0].issuer
	issuer.retryables = append(issuer.retryables, retryable{&link.Figure, measure})
}

func measureLink(ctx context.Context, e sampleLimits, link *bandwidth.Link, flows []flow) (bandwidth.Figure, error) {
	for _, f := range flows {
		if err := f.prepare(); err != nil {
			return bandwidth.Figure{}, err
		}
	}
	first := flows[0]
	enqueue := repeated(first.copy)
	if len(flows) > 1 {
		enqueue = queueBothWays(first, flows[1])
	}
	rate, launches, err := first.issuer.sampleStream(ctx, e, first.stream, enqueue, link.Size*int64(len(flows)))
	if err != nil {
		if errors.Is(err, driver.ErrHung) && first.receiver != first.issuer && link.Route == bandwidth.Direct {
			link.PeerHang, first.issuer.peerHang = true, true
		}
		return bandwidth.Figure{}, err
	}
	if link.From == bandwidth.Host || link.To == bandwidth.Host {
		first.issuer.monitor.pollPCIeLink()
	}
	for _, f := range flows {
		found, err := f.target.verify(f.pattern(), fmt.Sprintf("a copy issued by %s", f.issuer.end()))
		if err != nil {
			return bandwidth.Figure{}, err
		}
		link.Mismatches = bandwidth.KeepMismatches(link.Mismatches, found)
	}
	figure := bandwidth.NewFigure(rate, launches, link.PeakGBs)
	figure.FlagIf(len(link.Mismatches) > 0, bandwidth.WrongData)
	figure.FlagIf(link.TooShort(), bandwidth.ShortLaunch)
	return figure, nil
}
