package topology

import (
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// runLive runs the built command on a simulated machine.
func runLive(t *testing.T, m *testenv.Machine, args string, env ...string) testenv.Result {
	cmd := m.Command(testenv.Tool(t, "topology"), strings.Fields(args)...)
	cmd.Env = m.Env(append(env, noExitDelay)...)
	return m.Run(cmd)
}

// noExitDelay spares a build with the race detector its second of sleep at exit.
const noExitDelay = "GORACE=atexit_sleep_ms=0"

func bridgedMachine(t *testing.T) *testenv.Machine {
	return testenv.NewMachine(t, testenv.Cards("2x4GiB:numa=0:cpus=0-3", "2x4GiB:numa=1:cpus=4-7"),
		testenv.Links("X PIX SYS NV4", "PIX X NV2 SYS", "SYS NV2 X PXB", "NV4 SYS PXB X"))
}

func TestLiveLinks(t *testing.T) {
	m := bridgedMachine(t)
	m.SetFaults("no-peer card=0 peer=2", "no-peer card=2 peer=0")
	wantJSON(t, runLive(t, m, "links --json", "CUDA_VISIBLE_DEVICES=1").Want(0).Stdout, `gpus=4 islands=[[0,3],[1,2]]
		links=[["X","PIX","SYS","NV4"],["PIX","X","NV2","SYS"],["SYS","NV2","X","PXB"],["NV4","SYS","PXB","X"]]
		peer_access.0=["X","OK","CNS","OK"] cards.1.cpus="0-3" cards.3.numa="1" cards.3.uuid="`+m.UUIDs()[3]+`"`)
	testenv.WantText(t, runLive(t, m, "links").Want(0).Stdout, "Simulated", "Pairs by peer access: CNS=1, OK=5")
}

func TestLiveLinksThroughASwitch(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4x4GiB"), testenv.Links("NVS12"))
	wantJSON(t, runLive(t, m, "links --json").Want(0).Stdout, `pairs={"NV12":6}`)
}

func TestWhatTheDriverDoesNotSayIsUnknown(t *testing.T) {
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Unsupported("nvmlDeviceGetTopology"), testenv.Unsupported("nvmlDeviceGetP2P"), testenv.Unsupported("nvmlDeviceGetCpuAffinity"))
	wantJSON(t, runLive(t, m, "links --json").Want(0).Stdout, `links.0.1="?" peer_access.0.1="U" cards.0.cpus=null`)
	runLive(t, m, "check --live --strict --framework megatron --sizes tp=2").Want(0)
}

func TestLiveCheckFollowsTheMask(t *testing.T) {
	m := bridgedMachine(t)
	const check = "check --live --framework megatron --world 4 --sizes tp=2"
	testenv.WantText(t, runLive(t, m, check).Want(0).Stdout, "on 1 node with Simulated", "CUDA_VISIBLE_DEVICES=0,3,1,2")
	wantJSON(t, runLive(t, m, check+" --json", "CUDA_VISIBLE_DEVICES=0,3,1,2").Want(0).Stdout, `nodes.0.gpus=[0,3,1,2] connections.tp.0.link="NV4"`)
	testenv.WantText(t, runLive(t, m, check, "CUDA_VISIBLE_DEVICES=").Want(3).Stderr, "hides every GPU")
}

func TestARankChecksItselfAgainstItsMachine(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("2x4GiB"), testenv.Links("NVS12"))
	check := func(world, settings string) testenv.Result {
		return runLive(t, m, "check --live --self --strict --framework vllm --sizes tp="+world,
			strings.Fields("MASTER_ADDR=localhost MASTER_PORT=1 RANK=1 WORLD_SIZE="+world+" "+settings)...)
	}
	check("2", "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2").Want(0)
	check("2", "LOCAL_RANK=0 CUDA_VISIBLE_DEVICES=1").Want(0) // As Ray starts it.
	testenv.WantText(t, check("4", "LOCAL_RANK=1 LOCAL_WORLD_SIZE=4").Want(1).Stdout, "this node has 4 ranks (LOCAL_WORLD_SIZE), but this machine has only 2 GPUs", "1 error, 0 warnings")
}

func TestNoAnswerWithoutWorkingCards(t *testing.T) {
	runLive(t, testenv.NewMachine(t, testenv.Cards("none")), "links").Want(3)
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Lost(1))
	runLive(t, m, "links").Want(3)
	m.SetFaults(testenv.Fail("nvmlInit", 9))
	testenv.WantText(t, runLive(t, m, "links").Want(3).Stderr, "--topo reads saved output")
	runLive(t, m, "links --topo "+examples+"/bridged.txt").Want(0)
}
