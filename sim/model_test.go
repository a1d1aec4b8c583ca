package sim

import (
	"errors"
	"math"
	"testing"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const (
	payload = 8 * mib
	latency = 2e-6
)

// rig is a card with a stream, and a buffer of two payloads.
type rig struct {
	t       *testing.T
	context *driver.Context
	stream  *driver.Stream
	buffer  driver.Address
	host    *driver.HostBuffer
}

func newRig(t *testing.T, ordinal int) *rig {
	cuda, err := driver.Open(testenv.Patience)
	must(t, err)
	device, err := cuda.Device(ordinal)
	must(t, err)
	r := &rig{t: t}
	r.context, err = device.Open()
	must(t, err)
	r.stream, err = r.context.NewStream()
	must(t, err)
	buffer, err := r.context.Allocate(2 * payload)
	must(t, err)
	r.buffer = buffer.Address
	r.host, err = r.context.AllocateHost(payload)
	must(t, err)
	return r
}

func (r *rig) copy() error   { return r.stream.Copy(r.buffer.Add(payload), r.buffer, payload) }
func (r *rig) upload() error { return r.stream.Upload(r.buffer, r.host, payload) }

// wantRate checks the GB/s at which the work moves one payload.
func (r *rig) wantRate(what string, work func() error, want float64) {
	start, err := r.context.NewEvent()
	must(r.t, err)
	end, err := r.context.NewEvent()
	must(r.t, err)
	must(r.t, errors.Join(r.stream.Record(start), work(), r.stream.Record(end), r.stream.Synchronize()))
	seconds, err := end.SecondsSince(start)
	must(r.t, err)
	if got := payload / (seconds - latency) / 1e9; math.Abs(got/want-1) > 0.005 {
		r.t.Errorf("%s: %.2f GB/s, want %.2f", what, got, want)
	}
}

func TestRatesFollowTheModel(t *testing.T) {
	const copyRate, pcie = 0.87 * 1000 / 2, 0.8 * 31.5
	testenv.Inside(t, func(m *testenv.Machine) {
		r := newRig(t, 0)
		r.wantRate("copy", r.copy, copyRate)
		r.wantRate("upload", r.upload, pcie)

		m.SetFaults("slow card=0 offset=0B size=4MiB factor=0.2", "slow card=1")
		r.wantRate("copy with a quarter five times slower", r.copy, copyRate/2)
		r.wantRate("upload to slow memory", r.upload, pcie)

		m.SetFaults("pcie width=8 generation=3", "slow call=copy-host factor=0.5")
		r.wantRate("copy behind a bad link", r.copy, copyRate)
		r.wantRate("upload over a bad link", r.upload, pcie/8)
	}, testenv.Cards("2x1GiB:bandwidth=1000"))
}

func TestPeerCopiesAreDirectOnlyWithAccess(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		from, to := newRig(t, 0), newRig(t, 1)
		send := func() error { return from.stream.Send(to.context, to.buffer, from.buffer, payload) }
		for fault, want := range map[testenv.Fault]driver.CodeError{"no-peer card=0 peer=1": 217, "refuse-peer card=0": 711} {
			m.SetFaults(fault)
			if err := from.context.EnablePeer(to.context); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", fault, err, want)
			}
		}
		from.wantRate("through the host", send, 0.8*31.5/2)
		m.SetFaults("no-peer card=1 peer=0")
		must(t, from.context.EnablePeer(to.context))
		from.wantRate("over four NVLinks", send, 0.8*4*25)
	}, testenv.Links("NV4"))
}

func TestFlippedBit(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		m.SetFaults("flip card=1 offset=4096B bit=11")
		for ordinal, want := range []map[int]byte{{}, {4097: 1 << 3}} {
			r := newRig(t, ordinal)
			must(t, errors.Join(r.stream.Zero(r.buffer, payload), r.stream.Download(r.host, r.buffer, payload), r.stream.Synchronize()))
			wrong := map[int]byte{}
			for offset, value := range r.host.Bytes[:mib] {
				if value != 0 {
					wrong[offset] = value
				}
			}
			equal(t, "wrong bytes", wrong, want)
		}
	})
}
