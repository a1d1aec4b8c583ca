package jobfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// folder returns a folder, with a pattern's characters in its name, of files that jobs can name.
func folder(tb testing.TB) string {
	dir := filepath.Join(tb.TempDir(), "job [1]")
	if err := os.Mkdir(dir, 0o700); err != nil {
		tb.Fatal(err)
	}
	for name, text := range map[string]string{
		"topo.txt": "GPU0 GPU1\nGPU0 X NV2\nGPU1 NV2 X\n", "p2p.txt": "GPU0 GPU1\nGPU0 X OK\nGPU1 OK X\n", "cut.txt": "GPU0 GPU1\nGPU0 X NV2\n",
		"0.env": "RANK=0\n", "1.env": "RANK=1\n", "table.json": `{"tp": [0, 1, 0, 1], "pp": {"3": 1}}`,
	} {
		write(tb, dir, name, text)
	}
	return dir
}

func write(tb testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// load reads a job as far as the command does.
func load(tb testing.TB, dir, text string) (*File, placement.Job, error) {
	f, err := Load(write(tb, dir, "job", text))
	if err != nil {
		return nil, placement.Job{}, err
	}
	job := placement.Job{Machines: f.Machines}
	if job.Layout, err = ranks.New(f.Config); err != nil {
		return nil, job, f.Locate(err)
	}
	job.Expected, err = f.Expect.For(job.Layout)
	return f, job, err
}

var spellings = map[string]string{
	"YAML": `version: 1
framework: megatron
world: 4
sizes: {tp: 2, pp: 2}
order: tp-pp
machines:
  - {name: w, nodes: 2, ranks_per_node: 2, devices: [1, 0], topo: topo.txt, p2p: p2p.txt}
env_files: "*.env"
expect:
  tp: [0, 1, 0, 1]
  pp: {3: 1}
`,
	"as the flags are": "\ufeff---\r\nframework: Megatron-LM\r\nsizes: tp=2,pp=2\r\norder: [tp, pp]\r\nmode: null\r\nmachines:\r\n  name: w\r\n  nodes: '2'\r\n" +
		"  ranks-per-node: 2.0\r\n  devices: 1,0\r\n  topo: topo.txt\r\n  p2p: p2p.txt\r\nenv-files: [0.env, 1.env]\r\nexpect: table.json\r\n",
	"pasted JSON": "```json\n{\n\t// the job\n\t\"framework\":\"megatron\",\"sizes\":{\"tp\":2,\"pp\":2},\"order\":\"tp-pp\",\"env_files\":[\"?.env\"],\"expect\":\".\\/table.json\",\n" +
		"\t\"machines\":[{\"name\":\"w\",\"nodes\":2,\"ranks_per_node\":2,\"devices\":[1,0],\"topo\":\"topo.txt\",\"p2p\":\"p2p.txt\"}]}\n```\n",
}

func TestSpellingsOfOneJob(t *testing.T) {
	dir := folder(t)
	for name, text := range spellings {
		f, job, err := load(t, dir, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		m := job.Machines[0]
		got := []any{job.Layout.String(), job.Layout.Order, m.Name, m.Count, m.GPUs, m.RanksPerNode, m.Devices, string(m.Links.Link(0, 1)),
			string(m.Links.Peer(0, 1)), f.EnvFiles, len(job.Expected[0].Cells), job.Expected[1].Cells}
		want := []any{"megatron, world 4 = dp 1 x pp 2 x tp 2", "tp-pp", "w", 2, 2, 2, []int{1, 0}, "NV2",
			"OK", []string{filepath.Join(dir, "0.env"), filepath.Join(dir, "1.env")}, 4, []placement.Cell{{Rank: 3, Local: 1}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	const head = "framework: megatron\nworld: 4\n"
	dir := folder(t)
	for text, want := range map[string]string{
		"# nothing\n":                                            "job:1: the file is empty",
		"- megatron\n":                                           "job:1: the file must be a mapping",
		"{\"world\": 4,\n\"sizes\": {\"tp":                       "job:2: malformed or truncated",
		"future: x\nversion: 2\n":                                "job:2: format version 2 is newer",
		head + "size: tp=2\n":                                    `job:3: unknown key "size"; the keys here are depth, env_files,`,
		head + "world: 8\n":                                      "job:3: world is repeated; it is first given on line 2",
		head + "sizes:\n\ttp: 2\n":                               "job:4: this line is indented with a tab",
		head + "machines:":                                       "job:3: machines has no value",
		head + "---\nworld: 8\n":                                 "job:3: a second document",
		head + "sizes: {tp: 3}\n":                                "job:3: sizes: world 4 is not divisible by tp 3",
		head + "sizes:\n  tp: two\n":                             `job:4: tp is "two", but must be a whole number, 1 or more`,
		head + "sizes: tp:2\n":                                   `job:3: sizes: "tp:2" is not an axis`,
		head + "mode: 3d\n":                                      "job:3: mode: only colossalai",
		head + "paddle_mode: async\n":                            "job:3: paddle_mode must be collective or ps",
		head + "env_files: [no*.env]\n":                          "job:3: no file matches no*.env",
		head + "machines:\n- nodes: 0\n":                         `job:4: nodes is "0"`,
		head + "machines:\n- devices: a\n":                       `job:4: devices: "a" is not a GPU number`,
		head + "machines:\n- topo: none\n":                       "none: no such file",
		head + "machines:\n- topo: cut.txt\n":                    "cut.txt:2: the matrix is cut",
		head + "machines:\n- {topo: topo.txt, gpus_per_node: 4}": "job:4: the machine is said to have 4 GPUs",
		head + "expect: {}\n":                                    "job:3: the table of expected local ranks is empty",
		head + "expect:\n  xp: [0]\n":                            `job:4: unknown kind "xp"`,
		head + "expect:\n  dp: [0, 1, 2]\n":                      "job:4: dp must list the local ranks of all 4 ranks, not of 3",
		head + "expect:\n  dp: {4: 0}\n":                         `job:4: "4" is not a rank of a world of 4`,
	} {
		_, _, err := load(t, dir, text)
		if _, ok := errors.AsType[*document.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	dir := folder(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `/\!`) || strings.Contains(text, "..") {
			return // The job could name a file outside the folder.
		}
		_, job, err := load(t, dir, text)
		if _, ok := errors.AsType[*document.Error](err); err != nil && !ok {
			t.Fatalf("%v names no file", err)
		}
		if err == nil && job.Layout.World <= 4096 {
			placement.Check(job)
		}
	})
}
