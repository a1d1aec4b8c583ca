package topology

import (
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// live runs the built command on a simulated machine.
func live(t *testing.T, m *testenv.Machine, args string, env ...string) testenv.Result {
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
	wantJSON(t, live(t, m, "links --json", "CUDA_VISIBLE_DEVICES=1").Want(0).Stdout, `gpus=4 islands=[[0,3],[1,2]]
		links=[["X","PIX","SYS","NV4"],["PIX","X","NV2","SYS"],["SYS","NV2","X","PXB"],["NV4","SYS","PXB","X"]]
		peer_access.0=["X","OK","CNS","OK"] cards.1.cpus="0-3" cards.3.numa="1" cards.3.uuid="`+m.UUIDs()[3]+`"`)
	wantText(t, live(t, m, "links").Want(0).Stdout, "Simulated", "Pairs by peer access: CNS=1, OK=5")
}

func TestLiveLinksThroughASwitch(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4x4GiB"), testenv.Links("NVS12"))
	wantJSON(t, live(t, m, "links --json").Want(0).Stdout, `pairs={"NV12":6}`)
}

func TestWhatTheDriverDoesNotSayIsUnknown(t *testing.T) {
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Unsupported("nvmlDeviceGetTopology"), testenv.Unsupported("nvmlDeviceGetP2P"), testenv.Unsupported("nvmlDeviceGetCpuAffinity"))
	wantJSON(t, live(t, m, "links --json").Want(0).Stdout, `links.0.1="?" peer_access.0.1="U" cards.0.cpus=null`)
	live(t, m, "check --live --strict --framework megatron --sizes tp=2").Want(0)
}

func TestLiveCheckFollowsTheMask(t *testing.T) {
	m := bridgedMachine(t)
	const check = "check --live --framework megatron --world 4 --sizes tp=2"
	wantText(t, live(t, m, check).Want(0).Stdout, "on 1 node with Simulated", "CUDA_VISIBLE_DEVICES=0,3,1,2")
	wantJSON(t, live(t, m, check+" --json", "CUDA_VISIBLE_DEVICES=0,3,1,2").Want(0).Stdout, `nodes.0.gpus=[0,3,1,2] connections.tp.0.link="NV4"`)
	wantText(t, live(t, m, check, "CUDA_VISIBLE_DEVICES=").Want(3).Stderr, "hides every GPU")
}

func TestNoAnswerWithoutWorkingCards(t *testing.T) {
	live(t, testenv.NewMachine(t, testenv.Cards("none")), "links").Want(3)
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Lost(1))
	live(t, m, "links").Want(3)
	m.SetFaults(testenv.Fail("nvmlInit", 9))
	wantText(t, live(t, m, "links").Want(3).Stderr, "--topo reads saved output")
	live(t, m, "links --topo "+examples+"/bridged.txt").Want(0)
}
