package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func (r *rig) cardsGiven(flags string, env ...string) []string {
	r.t.Helper()
	result := r.Run(with(r.wrap("t", flags, "uuids"), env...)).Want(0)
	return strings.FieldsFunc(result.Stdout, func(c rune) bool { return c == ',' || c == '\n' })
}

func TestWhichCardsATestSees(t *testing.T) {
	// The last card is the fastest, so CUDA's own order differs from PCI order.
	r := newRig(t, testenv.Cards("2x8GiB", "16GiB:bandwidth=3000"))
	id := r.UUIDs()
	r.equal("unmeasured", r.cardsGiven(""), id)
	r.equal("a group alone", r.cardsGiven("--group exclusive"), id[:1])
	r.equal("a count alone", r.cardsGiven("--gpus 2"), id[:2])
	r.equal("all", r.cardsGiven("", "GPUCI_GROUP=exclusive", "GPUCI_GPUS=all"), id)
	r.equal("too large for the first", r.cardsGiven("--memory 12GiB"), id[2:])
	r.equal("the job's mask", r.cardsGiven("", "CUDA_VISIBLE_DEVICES=1,"+id[0][:12]+",9,2"), []string{id[1], id[0]})
	r.equal("cpu", len(r.cardsGiven("--group cpu")), 3)
	r.equal("cpu, hidden", r.Run(r.wrap("t", "--group cpu --hide-gpu", "env=CUDA_VISIBLE_DEVICES")).Want(0).Stdout, "CUDA_VISIBLE_DEVICES=\n")
	r.equal("fewer", r.cardsGiven("--gpus 8 --fewer-gpus"), id)
	r.equal("CTest's choice", r.cardsGiven("--memory 1GiB", "CTEST_RESOURCE_GROUP_COUNT=1", "CTEST_RESOURCE_GROUP_0_GPUS=id:1,slots:1024"), id[1:2])
	r.equal("CTest's two groups on one card", r.cardsGiven("--memory 1GiB --gpus 2", "CTEST_RESOURCE_GROUP_COUNT=2",
		"CTEST_RESOURCE_GROUP_0_GPUS=id:2,slots:1", "CTEST_RESOURCE_GROUP_1_GPUS=id:2,slots:1"), []string{id[2], id[0]})
}

func TestRulesAreFoundByBazelsTarget(t *testing.T) {
	r := newRig(t)
	rules := r.write(r.path("rules.json"), `{"version": 1, "tests": {"//a:b": {"group": "shared", "memory_mib": 512, "gpus": 1}}}`)
	for target, want := range map[string]string{"//a:b": "shared 512 1", "//a:new": "exclusive 16128 2"} {
		cmd := r.Command(r.wrapper, "--rules", rules, "sh", "-c", `IFS=,; set -- $CUDA_VISIBLE_DEVICES; printf %s "$GPUCI_TEST_GROUP $GPUCI_BUDGET_MIB $#"`)
		r.equal(target, r.Run(with(cmd, "TEST_TARGET="+target)).Want(0).Stdout, want)
	}
}

func TestWhereTheNameComesFrom(t *testing.T) {
	r := newRig(t, oneCard)
	name := func(env string, args ...string) string {
		cmd := r.Command(r.wrapper, append(args, "--", "printenv", "GPUCI_TEST_NAME")...)
		return strings.TrimSpace(r.Run(with(cmd, strings.Fields(env)...)).Want(0).Stdout)
	}
	const both = "GPUCI_NAME=variable TEST_TARGET=target"
	r.equal("names", []string{name(both, "--name", "flag"), name(both), name("TEST_TARGET=target"), name(""), name(both, "--", r.wrapper)},
		[]string{"flag", "variable", "target", "printenv GPUCI_TEST_NAME", "printenv GPUCI_TEST_NAME"})
}

func TestSeveralCardsAreTheBestConnectedFreeOnes(t *testing.T) {
	r := newRig(t, testenv.Cards("4x8GiB"), testenv.Links("X SYS SYS NV4", "SYS X NV2 SYS", "SYS NV2 X SYS", "NV4 SYS SYS X"))
	id := r.UUIDs()
	r.equal("all free", r.cardsGiven("--gpus 2"), []string{id[0], id[3]})
	first := r.hold("first", "--gpus 1", "context")
	r.equal("the first taken", r.cardsGiven("--gpus 2"), id[1:3])
	finish(first)
}

func TestMIGInstancesAreCards(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:mig=2"))
	a, b := r.hold("a", "--gpus 1", "env=CUDA_VISIBLE_DEVICES alloc=1GiB"), r.hold("b", "--gpus 1", "env=CUDA_VISIBLE_DEVICES alloc=1GiB")
	if !strings.Contains(a.Output(), "=MIG-") || a.Output() == b.Output() {
		t.Errorf("they got %q and %q", a.Output(), b.Output())
	}
	finish(a, b)
}

func TestAnIntegratedGPUSharesOnePoolWithTheHost(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:integrated"))
	small := r.hold("small", "--memory 200MiB", "context")
	r.Run(r.wrap("beside", "--memory 200MiB", "context")).Want(0)
	beside := r.onlyRecord("beside")
	r.equal("group", beside.Group, record.Shared)
	r.equal("budget", beside.BudgetMiB, int64(200))

	// The two budgets would fit together, but not with the host memory of the tests.
	allBut := func(mib int64) string { return fmt.Sprintf("--memory %dMiB", beside.Cards[0].CapacityMiB-mib) }
	large := r.queue("large", r.wrap("large", allBut(1100), "context"))
	finish(small)
	large.Wait().Want(0)
	r.apart("small", "large")
	r.equal("group", r.onlyRecord("large").Group, record.Shared)

	r.Run(r.wrap("fills", allBut(300), "context")).Want(0)
	r.equal("group", r.onlyRecord("fills").Group, record.Exclusive)

	// This budget fits beside the resident, but not with the test's host memory.
	resident := r.Hold("resident", "context")
	r.Run(r.wrap("nearly", allBut(1100)+" --max-wait 1m", "context")).Want(0)
	r.equal("group", r.onlyRecord("nearly").Group, record.Exclusive)
	finish(resident)
}

func TestATestThatIsKilledOnAnIntegratedGPUIsRunAgainAlone(t *testing.T) {
	r := newRig(t, testenv.Cards("16GiB:integrated"))
	neighbour := r.hold("neighbour", "--memory 200MiB", "context")
	test := r.Start(r.shell("t", "--memory 200MiB", `[ "$GPUCI_TEST_GROUP" = exclusive ] || kill -KILL $$`))
	test.Expect("it was killed, as Linux does")
	finish(neighbour)
	test.Wait().Want(0)
}

func TestARequestThatCanNeverFitFailsAtOnce(t *testing.T) {
	r := newRig(t)
	busy := r.hold("busy", "", "context")
	for flags, want := range map[string]string{
		"--memory 17GiB":         "needs 17GiB on 1 card, and GPU 0 has 16128MiB",
		"--gpus 3":               "needs 3 cards and the job has 2",
		"--memory 1GiB --gpus 3": "needs 3 cards",
	} {
		r.says(r.Run(r.wrap("t", flags, "context")).Want(125).Stderr, "can never fit", want)
	}
	r.says(r.Run(with(r.wrap("t", "", "context"), "CUDA_VISIBLE_DEVICES=")).Want(125).Stderr, `CUDA_VISIBLE_DEVICES="" leaves the job no card`)
	finish(busy)
}

func TestFewerGPUsLetsATestSkipItself(t *testing.T) {
	r := newRig(t, oneCard)
	r.Run(r.wrap("more", "--fewer-gpus --memory 1GiB --gpus 2", "context")).Want(0)
	r.Run(r.wrap("larger", "--fewer-gpus --memory 17GiB", "context")).Want(0)
	r.equal("groups", []record.Group{r.onlyRecord("more").Group, r.onlyRecord("larger").Group}, []record.Group{record.Shared, record.Exclusive})
}

func TestBadUsageNamesItsCause(t *testing.T) {
	r := newRig(t)
	for flags, want := range map[string]string{
		"--memory 1,5GiB": "--memory: size \"1,5GiB\" has a comma", "--memory 512": "needs a unit", "--memory=": "--memory is empty",
		"--group gpu": "--group: unknown group", "--gpus 0": "--gpus:", "--max-wait soon": "--max-wait:", "--nope": "unknown flag: --nope",
		"--rules " + r.write(r.path("cut.json"), "{\n\"version\": 1,\n\"tests\": {"): "cut.json:3:",
		"--rules " + r.write(r.path("new.json"), `{"version": 2}`):                   "format version 2 is newer",
	} {
		r.says(r.Run(r.wrap("t", flags, "context")).Want(125).Stderr, want)
	}
	r.says(r.Run(with(r.wrap("t", "", "context"), "GPUCI_NO_RETRY=maybe")).Want(125).Stderr, "GPUCI_NO_RETRY:")
	r.says(r.Run(r.Command(r.wrapper)).Want(125).Stderr, "no command")
	r.equal("tests that ran", len(r.order()), 0)
}
