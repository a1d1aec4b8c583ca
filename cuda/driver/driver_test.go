package driver

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bazelbuild/rules_go/go/runfiles"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openCard(ordinal int, timeout time.Duration) *Context {
	return must(must(must(Open(timeout)).Device(ordinal)).Open())
}

// The stub has the symbols of the real library and none of its code.
func TestEverySymbolIsInTheToolkitsStub(t *testing.T) {
	stub := os.Getenv("LIBCUDA_STUB")
	if stub == "" && os.Getenv("TEST_SRCDIR") == "" {
		testenv.Skip(t, testenv.NeedsBazel, "for the toolkit")
	}
	if err := load(must(runfiles.Rlocation(stub))); err != nil {
		t.Fatal(err)
	}
	if _, err := initialize(time.Minute); !errors.Is(err, ErrStubLibrary) || !errors.Is(err, ErrNoDriver) {
		t.Errorf("initialising the stub gave %v", err)
	}
}

func TestLoadSaysWhatIsMissing(t *testing.T) {
	for library, want := range map[string]string{"libabsent.so.1": "libabsent.so.1", "libm.so.6": "has no cu"} {
		if err := load(library); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("load(%q) = %v, want %q in it", library, err, want)
		}
	}
}

// Each call runs on whichever thread is free, and the two contexts alternate.
func TestDataCrossesTwoCardsAndCloseReleasesEverything(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		const size = 1 << 16
		a, b := openCard(0, time.Minute), openCard(1, time.Minute)
		if got, want := b.Device.UUID, m.UUIDs()[1]; got != want {
			t.Errorf("UUID = %s, want %s", got, want)
		}
		onA, onB := must(a.Allocate(size)), must(b.Allocate(size))
		sent, received := must(a.AllocateHost(size)), must(a.AllocateHost(size))
		copy(sent.Bytes, bytes.Repeat([]byte("gpuci"), size))
		first, second := must(a.NewStream()), must(b.NewStream())
		start, arrived := must(a.NewEvent()), must(a.NewEvent())
		err := cmp.Or(
			a.EnablePeer(b), a.EnablePeer(b), // Twice is no error.
			first.Record(start), first.Upload(onA.Address, sent, size), first.Send(b, onB.Address, onA.Address, size), first.Record(arrived),
			second.Await(arrived), second.Download(received, onB.Address, size), second.Synchronize())
		if err != nil || !bytes.Equal(sent.Bytes, received.Bytes) {
			t.Fatalf("the data did not arrive: %v", err)
		}
		if seconds := must(arrived.SecondsSince(start)); seconds <= 0 {
			t.Errorf("the copies took %v seconds", seconds)
		}
		if _, err := a.Allocate(1 << 40); !errors.Is(err, ErrOutOfMemory) || !strings.Contains(err.Error(), "CUDA_ERROR_OUT_OF_MEMORY") {
			t.Errorf("a terabyte gave %v", err)
		}
		if err := cmp.Or(onA.Free(), onA.Free(), a.Close(), b.Close()); err != nil {
			t.Error(err)
		}
		if record := m.Record(); len(record.Leaks())+len(record.Live()) > 0 {
			t.Errorf("something was not released:\n%s", record)
		}
	})
}

func TestExpectedWorkIsNoHang(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		card := openCard(0, time.Minute)
		card.Device.watch.timeout = time.Millisecond
		m.SetFaults("delay call=cuCtxSynchronize ms=50")
		card.Expect(time.Minute)
		if err := card.Synchronize(); err != nil {
			t.Errorf("expected work gave %v", err)
		}
		m.SetFaults(testenv.Hang("cuCtxSynchronize"))
		card.Expect(0)
		if err := card.Synchronize(); !errors.Is(err, ErrHung) {
			t.Errorf("a hang after it gave %v", err)
		}
	})
}

func TestAHangEndsEveryLaterCallOnThatCardAlone(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		stuck, sound := openCard(0, time.Minute), openCard(1, time.Minute)
		stuck.Device.watch.timeout = 20 * time.Millisecond
		m.SetFaults(testenv.Hang("cuMemGetInfo"))
		_, first := stuck.FreeMemory()
		_, later := stuck.NewStream()
		if !errors.Is(first, ErrHung) || !errors.Is(later, ErrHung) || !strings.Contains(later.Error(), "cuMemGetInfo") {
			t.Errorf("the errors were %v, then %v", first, later)
		}
		m.SetFaults()
		if _, err := sound.NewStream(); err != nil {
			t.Errorf("the other card: %v", err)
		}
	})
}
