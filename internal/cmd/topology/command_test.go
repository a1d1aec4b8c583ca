package topology

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// examples is the folder of the manual's files. It is absolute, since tests change folder.
var examples, _ = filepath.Abs("../../../examples/topology")

// inFolder moves the test to a new folder, with the examples and the given files in it.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"bridged.txt", "bridged.yaml", "nvswitch.txt", "colossalai_3d.yaml", "worker1.env"} {
		if err := os.Symlink(filepath.Join(examples, name), name); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// run runs the command in this process, checks its status, and returns both its outputs.
func run(t *testing.T, status int, args string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	root := NewCommand()
	root.SetOut(&out)
	root.SetErr(&errs)
	if got := cli.Run(root, strings.Fields(args)); got != status {
		t.Errorf("%s: status %d, want %d\n%s%s", args, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// wantJSON compares fields of a document, each given as PATH=VALUE, as in `nodes.0.ranks=[0,1]`.
func wantJSON(t *testing.T, text, fields string) {
	t.Helper()
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	for field := range strings.FieldsSeq("version=1 " + fields) {
		path, want, _ := strings.Cut(field, "=")
		value := document
		for key := range strings.SplitSeq(path, ".") {
			value = child(value, key)
		}
		if got, _ := json.Marshal(value); string(got) != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func child(parent any, key string) any {
	fields, _ := parent.(map[string]any)
	if value, ok := fields[key]; ok {
		return value
	}
	items, _ := parent.([]any)
	for i, item := range items {
		if fmt.Sprint(i) == key {
			return item
		}
	}
	return "absent"
}

const twoPeers = "GPU0 GPU1\nGPU0 X CNS\nGPU1 CNS X\n"

func TestJSONFields(t *testing.T) {
	inFolder(t, map[string]string{
		"p2p": twoPeers, "soc": "GPU0 GPU1\nGPU0 X SOC\nGPU1 SOC X\n", "plain": "A=1\n",
		"hosts": "a slots=4\nb slots=4\nc slots=2\n", "mesh.json": `{"framework": "devicemesh", "sizes": {"a": 2, "b": 2}, "order": ["b", "a"], "machines": {"gpus_per_node": 2}}`,
		"bare":      "a\nb\n",
		"rack.yaml": "framework: torchtitan\nworld: 8\nsizes: {tp: 8, dp_shard: -1}\nnvlink_domain: 72\nmachines: {hostfile: hosts, gpus_per_node: 4}\n",
		"pods":      dumps("PET_NNODES=2 PET_NPROC_PER_NODE=4 PET_MASTER_ADDR=a", "PET_NODE_RANK=0", "PET_NODE_RANK=1"),
		"tagged":    "[1,0]<stdout>:PMI_RANK=0\n[prterun-a-1@1,1]<stdout>: PMI_RANK=1\n",
		"p2p4":      "GPU0 GPU1 GPU2 GPU3\nGPU0 X NS NS OK\nGPU1 NS X OK NS\nGPU2 NS OK X NS\nGPU3 OK NS NS X\n",
	})
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"groups --framework megatron --world 4 --sizes tp=2 --order dp-tp", 0, `groups.tp=[[0,2],[1,3]] world=4 sizes.dp=2 order="dp-tp" framework="megatron"`},
		{"groups --framework paddle --sizes dp=2 --sizes mp=2 --rank 2 --kind tp,tensor", 0, `groups={"tp":[[0,1],[2,3]]} local_ranks={"tp":0} rank_groups.tp=[2,3]`},
		{"links --topo soc --p2p p2p", 0, `gpus=2 links=[["X","SYS"],["SYS","X"]] peer_access.0.1="CNS" pairs={"SYS":1} islands=[[0],[1]]`},
		{"links --topo p2p", 0, `gpus=2 links.0.1="CNS" islands=null`},
		{"links --topo nvswitch.txt", 0, `gpus=8 peer_access=null cards.4.cpus="48-95" cards.4.numa="1" cards.4.name=null`},
		{"env --env-file worker1.env", 1, `worker_index=1 worker_num=2 server_num=0 processes.0.node=1
			findings.0.severity="error" findings.0.code="count-mismatch" findings.0.variable="PADDLE_TRAINERS_NUM" findings.0.sources=["worker1.env"]`},
		{"env plain --paddle-mode ps", 0, `worker_index=0 worker_num=1 server_num=0 findings.0.severity="warning"`},
		{"env plain --strict", 1, `launcher="none"`},
		{"check bridged.yaml", 0, `nodes.1.ranks=[4,5,6,7] connections.tp.0.islands=2 connections.tp.0.first_ranks=[0,2,4,6] connections.pp.0.link=null
			device_orders.0.cuda_visible_devices="0,3,1,2" device_orders.0.improves=["tp"] findings.0.code="tensor-crosses-islands"`},
		{"check bridged.yaml --strict", 1, `findings.0.severity="warning"`},
		{"check bridged.yaml --strict --devices 0,3,1,2", 0, `findings=[] device_orders=[] nodes.0.gpus=[0,3,1,2]`},
		{"check bridged.yaml --p2p p2p4", 0, `connections.tp.0.link="NODE" connections.tp.0.no_peer_pairs=1`},
		{"check bridged.yaml --topo nvswitch.txt --world 16 --sizes tp=8", 0, `world=16 sizes.pp=1 connections.tp.0.link="NV18" findings=[]`},
		{"check rack.yaml --strict", 0, `nodes.1.name="b" nodes.2="absent" connections.tp.0.nodes=2 connections.tp.0.nvlink_domains=1`},
		{"check rack.yaml --nvlink-domain 4", 0, `findings.0.code="tensor-crosses-nodes"`},
		{"check --framework vllm --sizes tp=2,dp=5 --hostfile hosts --strict", 0, `nodes.2.name="c" nodes.2.ranks=[8,9]`},
		{"check --framework vllm --sizes tp=2,dp=6 --hostfile hosts", 1, `findings.0.code="missing-rank"`},
		{"check --framework vllm --world 8 --hostfile hosts --cards 2x16GiB", 1, `findings.0.code="shared-gpu"`},
		{"check --framework vllm --world 6 --hostfile bare", 0, `nodes.1.ranks=[3,4,5]`},
		{"check --framework sglang --sizes tp=8 --env-file pods", 0, `nodes.1.ranks=[4,5,6,7] findings.0.code="tensor-crosses-nodes"`},
		{"check --framework sglang --sizes tp=4 --env-file pods", 1, `findings.0.code="world-mismatch"`},
		{"check mesh.json", 0, `connections.a.0.nodes=1 connections.b.0.nodes=2`},
		{"env tagged", 0, `launcher="mpich" processes.1.worker_index=1`},
		{"check colossalai_3d.yaml --strict", 0, `mode="3d" findings=[]`},
		{"check colossalai_3d.yaml --nodes 3", 1, `findings.0.code="missing-rank"`},
		{"check --framework paddle --world 2 --env-file worker1.env", 1, `nodes=[] findings.0.code="count-mismatch"`},
	} {
		t.Run(c.args, func(t *testing.T) {
			stdout, _ := run(t, c.status, c.args+" --json")
			wantJSON(t, stdout, c.want)
		})
	}
}

func TestBadUsageNamesTheFlagOrLine(t *testing.T) {
	inFolder(t, map[string]string{"p2p": twoPeers, "bad.yaml": "framework: megatron\nworld: 8\nsizes: tp=3\n", "mesh.json": `{"framework": "devicemesh", "sizes": {"dp": 2, "tp": 4}}`, "bad.env": "A=1\nRANK 3\n"})
	const groups = "groups --framework megatron "
	for args, want := range map[string]string{
		"shuffle":                                      `unknown command "shuffle"`,
		"groups --world 8":                             "--framework: missing",
		groups + "--world 0":                           `"--world" flag: give a whole number`,
		groups + "--world 2000000000":                  "--world: 2000000000 ranks are beyond the limit of 1048576",
		groups + "--sizes tp=2,tp=4":                   "--sizes: axis tp is repeated",
		groups + "--world 8 --rank 8":                  "--rank: \"8\" is not a rank of a world of 8",
		groups + "--world 8 --kind xp":                 "--kind: unknown kind",
		groups + "--world 8 --order tp":                "--order: tp leaves out dp",
		"links --topo absent":                          "absent: no such file",
		"links --topo bridged.yaml":                    "bridged.yaml:1: no GPU matrix",
		"links --topo bridged.txt --p2p p2p":           "p2p: this matrix has 2 GPUs",
		"env bad.env":                                  "bad.env:2: expected RANK=VALUE",
		"env --paddle-mode async":                      "choose one of collective|ps",
		"env --paddle-mode ps --launcher slurm":        "--paddle-mode does not go with",
		"check bad.yaml":                               "bad.yaml:3: sizes: world 8 is not divisible",
		"check bad.yaml --sizes tp=5":                  "--sizes: world 8 is not divisible by tp 5",
		"check bridged.yaml --devices 4":               "--devices: the devices include GPU 4",
		"check bridged.yaml --devices 0;1":             "--devices: \"0;1\" is not a GPU number",
		"check bridged.yaml --p2p p2p":                 "--p2p: this matrix has 2 GPUs",
		"check bridged.yaml --color-by x":              "--color-by: unknown kind",
		"check bridged.yaml --svg no/x":                "no/x: no such file",
		"check bridged.yaml --live --topo bridged.txt": "[live topo]",
		"check --framework paddle --world 2 --svg x":   "--svg: there are no machines",
		"check bridged.yaml --nvlink-domain 6":         "--nvlink-domain: a domain of 6 GPUs is no whole number of nodes",
		"check bridged.yaml --hostfile bridged.txt":    "bridged.txt:1: expected slots=N",
		"check mesh.json":                              "mesh.json:1: a JSON object has no order",
		"launch true":                                  "(-n): missing",
		"launch -n 1025 true":                          "the limit is 1024",
		"launch -n 1 --servers 1 true":                 "--servers needs --launcher paddle",
		"launch -n 1 --timeout -1s true":               "write seconds or a duration",
	} {
		stdout, stderr := run(t, 2, args)
		if testenv.WantText(t, stderr, want); stdout != "" {
			t.Errorf("%s printed a result: %s", args, stdout)
		}
	}
}

func TestAnExpectedTableFromAFlag(t *testing.T) {
	inFolder(t, map[string]string{"table": "dp: {8: 0, 16: 1}\n"})
	const job = "check --world 32 --sizes pp=2,tp=8 --expect table --framework "
	run(t, 0, job+"colossalai")
	stdout, _ := run(t, 1, job+"megatron")
	testenv.WantText(t, stdout, "error [unexpected-local-rank]: rank 8 has dp local rank 1, but the table expects 0")
}

func TestARefusedOrderIsStillListed(t *testing.T) {
	stdout, stderr := run(t, 0, "groups --framework megatron --world 16 --sizes tp=2,pp=2,ep=2 --order tp-ep-pp-dp")
	testenv.WantText(t, stdout, "ep: 8 groups of 2")
	testenv.WantText(t, stderr, "warning: order tp-ep-pp-dp does not end with pp")
}

func TestColourOnlyWhenAsked(t *testing.T) {
	inFolder(t, nil)
	for args, want := range map[string]bool{"": false, " --color never": false, " --color always": true} {
		if stdout, _ := run(t, 0, "check bridged.yaml"+args); strings.Contains(stdout, "\x1b[") != want {
			t.Errorf("check%s printed %q", args, stdout)
		}
	}
}

func TestNoOutputHoldsASecret(t *testing.T) {
	const dump = "HF_TOKEN=hunter2\nRANK=5\nWORLD_SIZE=2\nMASTER_ADDRESS=hunter2\nKEY=a\nhunter2\n"
	inFolder(t, map[string]string{"a": dump, "b": dump})
	for _, args := range []string{"env a", "env a b", "env a b --json", "check bridged.yaml --env-file a --env-file b --svg out"} {
		stdout, stderr := run(t, 1, args)
		picture, _ := os.ReadFile("out")
		if all := stdout + stderr + string(picture); strings.Contains(all, "hunter2") || strings.Contains(all, "HF_TOKEN") {
			t.Errorf("%s printed:\n%s", args, all)
		}
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	for _, name := range []string{"", "groups", "env", "links", "check", "launch"} {
		stdout, _ := run(t, 0, name+" --help")
		testenv.WantText(t, stdout, "Examples:\n  gpuci-topology "+name)
	}
}
