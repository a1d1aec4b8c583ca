package e2e

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// These tests meet frameworks and drivers as they are in the field.

func TestIndicesNameTheSameCardsAsUUIDs(t *testing.T) {
	// Neither NVML's order nor CUDA's own is PCI order.
	r := newRig(t, testenv.Cards("8GiB:bus=30", "8GiB:bus=20", "16GiB:bus=40:bandwidth=3000"))
	id := r.UUIDs()
	const steps = "env=CUDA_VISIBLE_DEVICES env=CUDA_DEVICE_ORDER uuids"
	for range 2 { // The second finds its cards from the stored layout.
		got := r.Run(with(r.wrap("t", "", steps), "GPUCI_DEVICE_IDS=index", "CUDA_VISIBLE_DEVICES=2,0")).Want(0).Stdout
		r.equal("by index", strings.Fields(got), []string{"CUDA_VISIBLE_DEVICES=2,0", "CUDA_DEVICE_ORDER=PCI_BUS_ID", id[2] + "," + id[0]})
	}
	r.says(r.Run(r.wrap("t", "--gpus 1", steps)).Want(0).Stdout, "CUDA_VISIBLE_DEVICES="+id[0])
	mps := with(r.wrap("t", "--gpus 1 --device-ids index", steps), "CUDA_MPS_PIPE_DIRECTORY="+r.Dir)
	r.write(r.path("control"), "")
	r.says(r.Run(mps).Want(0).Stdout, "CUDA_VISIBLE_DEVICES="+id[0])
	r.says(r.Run(r.wrap("t", "--device-ids pci", "")).Want(125).Stderr, `--device-ids: "pci" is neither index nor uuid`)
}

func TestEachTestGetsAFreePortUnlessOneIsAgreed(t *testing.T) {
	r := newRig(t, oneCard)
	port := func(env ...string) string {
		return r.Run(with(r.shell("t", "--group cpu", `printf %s "$MASTER_PORT"`), append([]string{"MASTER_PORT="}, env...)...)).Want(0).Stdout
	}
	if number, err := net.LookupPort("tcp", port()); err != nil || number < 1024 {
		t.Errorf("it got port %d: %v", number, err)
	}
	r.equal("ports", []string{port("MASTER_PORT=29500"), port("OMPI_COMM_WORLD_SIZE=2")}, []string{"29500", ""})
}

func TestEachCardMayHaveItsOwnBudget(t *testing.T) {
	r := newRig(t)
	const flags, steps = "--card-memory 10GiB,256MiB", "alloc-each=2MiB alloc=9GiB"
	a, b := r.hold("a", flags, steps), r.hold("b", flags, steps)
	finish(a, b)
	r.together("a", "b")
	cards := r.onlyRecord("b").Cards
	r.equal("budgets", []int64{cards[0].BudgetMiB, cards[1].BudgetMiB}, []int64{10240, 256})
}

func TestAShardGetsItsOwnRule(t *testing.T) {
	r := newRig(t, oneCard)
	for total, want := range map[string]string{"2": "512", "3": "4096"} { // With three, the test has been split anew.
		cmd := with(r.wrap(total, "", "env=GPUCI_BUDGET_MIB"), "GPUCI_MEMORY=4GiB", "GPUCI_SHARD_RULES=shared:1:4096,shared:1:512",
			"TEST_SHARD_INDEX=1", "TEST_TOTAL_SHARDS="+total, "TESTBRIDGE_TEST_ONLY=one_case")
		r.says(r.Run(cmd).Want(0).Stdout, "GPUCI_BUDGET_MIB="+want)
		rec := r.onlyRecord(total)
		r.equal("record", fmt.Sprint(rec.Shard, rec.Shards, rec.Filtered), "2 "+total+" true")
	}
}

func TestAProcessGetsOneMIGInstanceAndItsMemoryIsGivenOnce(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:mig=2:compute-instances=2"))
	r.says(r.Run(r.wrap("t", "--gpus 2", "context")).Want(125).Stderr, "can use only one of the job's MIG instances")
	mask := r.Run(r.wrap("t", "--device-ids index", "env=CUDA_VISIBLE_DEVICES")).Want(0).Stdout
	if !strings.Contains(mask, "=MIG-") || strings.Contains(mask, ",") {
		t.Errorf("an unmeasured test got %s", mask)
	}
	a, b := r.hold("a", "--memory 6GiB", "alloc=5GiB"), r.hold("b", "--memory 6GiB", "alloc=5GiB")
	third := r.queue("third", r.wrap("third", "--memory 6GiB", "alloc=5GiB"))
	finish(a, b)
	third.Wait().Want(0)
}

func TestAProhibitedCardIsNotGivenOut(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:prohibited", "16GiB"))
	r.equal("cards", r.cardsGiven(""), r.UUIDs()[1:])
	r.says(r.Run(with(r.wrap("t", "", "context"), "CUDA_VISIBLE_DEVICES=0")).Want(125).Stderr, "prohibited compute mode")
}

func TestOtherKindsOfListAreRead(t *testing.T) {
	for name, c := range map[string]struct {
		driver testenv.Setting
		client string
	}{
		"the wide entries of driver 535": {testenv.WideEntries, "A=b"},
		"a graphics client":              {testenv.LocalPIDs, testenv.Graphics},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneCard, c.driver)
			neighbour := r.hold("neighbour", "--memory 5GiB", "alloc=4GiB")
			test := r.Start(with(r.wrap("t", "--memory 2GiB", "alloc=1GiB"+seen+" wait"), c.client))
			if c.driver == testenv.WideEntries && process.InPIDNamespace() { // There driver 535 names nobody.
				finish(test, neighbour)
				r.says(r.onlyRecord("t").Distrust, "another PID namespace")
				return
			}
			r.published("t", 1152)
			finish(test, neighbour)
			peak, _ := r.onlyRecord("t").PeakMiB()
			r.equal("peak", peak, int64(1152))
		})
	}
}

func TestATestThatEscapesItsCardIsNotRecordedAsUsingNone(t *testing.T) {
	for name, job := range map[string]string{"to another of the job's": "1,0", "out of the job": "1"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			script := `CUDA_VISIBLE_DEVICES=0 "$WORKLOAD" alloc=6GiB hold=2s`
			r.says(r.Run(with(r.shell("t", "--gpus 1", script), "CUDA_VISIBLE_DEVICES="+job)).Want(0).Stderr, "which it was not given")
			rec := r.onlyRecord("t")
			r.equal("record", []any{rec.Method, rec.Escaped}, []any{record.Unmeasured, r.UUIDs()[:1]})
		})
	}
}

func TestAnEscapeIsFoundBesideUseOfTheTestsOwnCard(t *testing.T) {
	r := newRig(t)
	const script = `"$WORKLOAD" alloc=1GiB wait="$DIR/end" & "$WORKLOAD" wait="$DIR/go"; CUDA_VISIBLE_DEVICES=1 "$WORKLOAD" alloc=6GiB hold=4s touch="$DIR/end"; wait`
	test := r.Start(r.shell("t", "--memory 2GiB", script))
	r.published("t", 1152)
	r.write(r.path("go"), "")
	test.Wait().Want(0)
	r.equal("escaped to", r.onlyRecord("t").Escaped, r.UUIDs()[1:])
}

func TestAnEscapeThatNoListShowsIsNotRecordedAsUsingNone(t *testing.T) {
	for mask, want := range map[string]record.Method{"1": record.Unmeasured, "0": record.ByDevice} { // It is given card 0.
		t.Run(mask, func(t *testing.T) {
			r := newRig(t, testenv.HiddenProcesses)
			r.Run(r.shell("t", "--gpus 1", `CUDA_VISIBLE_DEVICES=`+mask+` "$WORKLOAD" alloc=6GiB hold=2s`)).Want(0)
			r.equal("method", r.onlyRecord("t").Method, want)
		})
	}
}

func TestCTestsChoiceSurvivesACardThatCannotBeUsed(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:prohibited", "3x16GiB"))
	uuids := r.UUIDs()
	r.SetFaults(testenv.Lost(1))
	for id, want := range []int{2, 2, 2, 3} {
		given := r.cardsGiven("--memory 1GiB", "CTEST_RESOURCE_GROUP_COUNT=1", fmt.Sprintf("CTEST_RESOURCE_GROUP_0_GPUS=id:%d,slots:1", id))
		r.equal(fmt.Sprint("for id ", id), given, uuids[want:want+1])
	}
}

func TestAWaiterForAllCardsRunsOnFewerOnlyIfAllowed(t *testing.T) {
	r := newRig(t)
	holder := r.Start(with(r.wrap("holder", "", "context print=holding wait"), "CUDA_VISIBLE_DEVICES=1"))
	holder.Expect("holding")
	all, fewer := r.queue("all", r.wrap("all", "", "context")), r.queue("fewer", r.wrap("fewer", "--fewer-gpus", "context"))
	r.SetFaults(testenv.Lost(0))
	r.says(all.Wait().Want(125).Stderr, "the GPU is lost", "on the 1 card left, give --fewer-gpus")
	finish(holder)
	r.says(fewer.Wait().Want(0).Stderr, "a card of this machine has failed")
	r.equal("cards", r.Record().Cards("fewer"), []int{1})
}

func TestASignalEndsAWrapperThatIsStuckAfterItsTest(t *testing.T) {
	t.Run("in the driver", func(t *testing.T) {
		r := newRig(t, oneCard, "GPUCI_NVML_TIMEOUT=1h")
		test := r.hold("t", "", "context")
		r.SetFaults(testenv.Hang("nvml"))
		test.Signal(syscall.SIGTERM)
		r.equal("signal", test.Wait().Signal, syscall.SIGTERM)
	})
	t.Run("on its output", func(t *testing.T) {
		r := newRig(t, oneCard)
		r.must(syscall.Mkfifo(r.path("unread"), 0o600))
		// That is more than one pipe holds, and less than two do.
		wrapped := r.shell("t", "--memory 1GiB", `head -c 100000 /dev/zero; "$WORKLOAD" touch="$DIR/written" forever`)
		test := r.Start(with(r.Command("sh", append([]string{"-c", `exec "$@" 1<>"$DIR/unread" 2>&1`, "sh"}, wrapped.Args...)...), wrapped.Env...))
		r.Run(r.Command(r.Workload, "wait="+r.path("written"))).Want(0)
		test.Signal(syscall.SIGTERM)
		r.equal("signal", test.Wait().Signal, syscall.SIGTERM)
	})
}

func TestOnlyTheFirstJobOnAHostOpensOtherJobsCards(t *testing.T) {
	r := newRig(t, "GPUCI_NVML_TIMEOUT=5s")
	r.Run(with(r.wrap("first", "", "context"), "CUDA_VISIBLE_DEVICES=0")).Want(0)
	r.SetFaults(testenv.Hang("nvml").On(0))
	r.Run(with(r.wrap("t", "", "alloc=1GiB"), "CUDA_VISIBLE_DEVICES=1")).Want(0)
}

func TestAPeakBetweenTwoListsMakesTheRecordCoarse(t *testing.T) {
	r := newRig(t, oneCard)
	neighbour := r.hold("neighbour", "--memory 1GiB", "context")
	test := r.Start(r.wrap("t", "--memory 7GiB", "alloc=512MiB wait alloc=6GiB"+seen+" free"))
	r.published("t", 640)
	r.SetFaults(testenv.Fail("nvmlDeviceGetComputeRunning", 999))
	finish(test, neighbour)
	rec := r.onlyRecord("t")
	// A list that had already begun may still catch the peak.
	if peak, _ := rec.PeakMiB(); peak+rec.Cards[0].UnseenMiB != 6784 || peak < 6784 && !rec.Coarse {
		t.Errorf("peak %d: %+v", peak, rec)
	}
}

func TestWrappersShareOneReaderAndOutliveIt(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRig(t, oneCard)
			reader := r.hold("reader", "--memory 1GiB", "context")
			test := r.Start(r.wrap("t", "--memory 4GiB", "context print=started wait alloc=3GiB wait"))
			test.Expect("started")
			r.published("t", 128)
			reader.Signal(signal)
			test.Release()
			r.published("t", 3200)
			finish(test)
		})
	}
}

func TestOnePassingErrorIsNoFailure(t *testing.T) {
	for _, call := range []string{"nvmlInit", "nvmlDeviceGetHandle", "nvmlDeviceGetUUID", "nvmlDeviceGetMemoryInfo", "nvmlDeviceGetCompute", "nvmlSystemGetDriverVersion"} {
		t.Run(call, func(t *testing.T) {
			r := newRig(t, oneCard)
			r.SetFaults(testenv.Fail(call, 999).Times(1))
			test := r.hold("t", "", "alloc=1GiB"+seen)
			r.SetFaults(testenv.Fail(call, 15).Times(1)) // NVML_ERROR_GPU_IS_LOST
			finish(test)
			rec := r.onlyRecord("t")
			peak, _ := rec.PeakMiB()
			r.equal("peak, and whether the driver is known", []any{peak, rec.Driver != ""}, []any{int64(1152), true})
		})
	}
}

func TestATestWhoseCardDiesRunsAgainOnAnother(t *testing.T) {
	for name, fault := range map[string]testenv.Fault{"lost": testenv.Lost(0), "error 999": testenv.Unknown(0)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			// The test fails by itself as soon as its card does, before any sampler can know.
			test := r.Start(with(r.wrap("t", "--gpus 1", "context print=started wait="+r.path("go")+" alloc=1GiB"), "TEST_WARNINGS_OUTPUT_FILE="+r.path("warnings")))
			test.Expect("started")
			r.SetFaults(fault)
			r.write(r.path("go"), "")
			test.Wait().Want(0)
			r.says(r.read(r.path("warnings")), "GPU 0", "the GPU is lost", "again on another card")
			records := r.records("t")
			r.equal("attempts", []any{records[0].MachineFault != "", records[0].Interrupted, records[0].Retried, records[1].Cards[0].Index},
				[]any{true, true, true, 1})
			r.Run(r.wrap("later", "--memory 1GiB", "context")).Want(0)
			r.says(r.Run(r.wrap("all", "", "context")).Want(125).Stderr, "the GPU is lost") // Fewer cards could hide a test.
		})
	}
}

func TestExhaustionBesideUnfreedMemoryIsRetried(t *testing.T) {
	r := newRig(t, oneCard)
	r.SetFaults(testenv.NeverFree)
	r.Run(r.wrap("earlier", "--memory 9GiB", "alloc=8GiB"+seen)).Want(0)
	test := r.Start(r.wrap("t", "--memory 7GiB", "alloc=8GiB"))
	test.Expect("failed beside 8320MiB of other programs' memory")
	r.SetFaults()
	test.Wait().Want(0)
	r.equal("refused allocations", len(r.Record().OOMs()), 1)
}

func TestConfirmRunsAnyFailureBesideANeighbourAgain(t *testing.T) {
	r := newRig(t, oneCard)
	const script = `touch "$DIR/started"; [ "$GPUCI_TEST_GROUP" = exclusive ] || { echo Address already in use; exit 3; }`
	neighbour := r.Start(r.wrap("neighbour", "--memory 1GiB", "print=holding wait="+r.path("started")))
	neighbour.Expect("holding")
	r.says(r.Run(with(r.shell("t", "--memory 1GiB", script), "GPUCI_CONFIRM=1")).Want(0).Stderr, "failed beside neighbour;", "passed alone")
	neighbour.Wait()
	r.Run(r.shell("alone", "--memory 1GiB --confirm", script)).Want(3)
	r.equal("attempts", []int{len(r.records("t")), len(r.records("alone"))}, []int{2, 1})
}

func TestTheWrapperStartsWithEagerBinding(t *testing.T) {
	r := newRig(t, oneCard)
	r.Run(with(r.wrap("t", "", "alloc=1GiB"), "LD_BIND_NOW=1")).Want(0)
}
