package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// dumps writes one environment for each entry, labelled as `srun --label env` does.
func dumps(shared string, own ...string) string {
	var text strings.Builder
	for task, settings := range own {
		for setting := range strings.FieldsSeq(shared + " " + settings) {
			fmt.Fprintf(&text, "%d: %s\n", task, setting)
		}
	}
	return text.String()
}

// pcieSwitches writes the matrix of n GPUs behind PCIe switches on one socket.
func pcieSwitches(n int) string {
	var header, rows string
	for gpu := range n {
		header += fmt.Sprint("\tGPU", gpu)
		rows += fmt.Sprint("GPU", gpu, strings.Repeat("\tPXB", gpu), "\t X ", strings.Repeat("\tPXB", n-1-gpu), "\n")
	}
	return header + "\n" + rows
}

// TestPublicReports rebuilds the mistake behind each report, and wants its cause named.
func TestPublicReports(t *testing.T) {
	const (
		torch = "WORLD_SIZE=2 MASTER_ADDR=n0 MASTER_PORT=29500 HOSTNAME=n0"
		srun  = "SLURM_STEP_NODELIST=n0 SLURMD_NODENAME=n0 SLURM_NODEID=0 SLURM_NTASKS=2 SLURM_TASKS_PER_NODE=2"
	)
	for _, c := range []struct {
		report, file, args string
		status             int
		want               []string
	}{
		{"NVIDIA/Megatron-LM#661", "", "check --framework megatron --world 8 --sizes tp=2,pp=4 --gpus-per-node 1 --ranks-per-node 8", 1,
			[]string{"error [shared-gpu]: node 0 starts 8 ranks on 1 GPU: ranks 0 and 1 both use GPU 0"}},
		{"NVIDIA/Megatron-LM#661, from dumps", dumps(torch, "RANK=0 LOCAL_RANK=0 CUDA_VISIBLE_DEVICES=2,3", "RANK=1 LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=3,2"), "env file", 1,
			[]string{"error [shared-gpu]: ranks 0, 1 all use GPU 2 of n0 (CUDA_VISIBLE_DEVICES)"}},
		{"horovod/horovod#3949", dumps("OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0 HOSTNAME=n0", "OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_RANK=1"), "env file", 1,
			[]string{"error [duplicate-local-rank]: 2 processes have local rank 0 on n0 (OMPI_COMM_WORLD_LOCAL_RANK)"}},
		{"pytorch/pytorch#23074", dumps(torch+" RANK=0", "LOCAL_RANK=0", "LOCAL_RANK=1"), "env file", 1,
			[]string{"error [duplicate-rank]: 2 processes take themselves for rank 0 (RANK)", "in: file#0, file#1"}},
		{"Lightning-AI/pytorch-lightning#8707", dumps(torch+" WORLD_SIZE=4", "RANK=0 LOCAL_RANK=0", "RANK=2 LOCAL_RANK=0 HOSTNAME=n1"), "env file", 1,
			[]string{"error [missing-rank]: no process is rank 1, 3 of 4 (RANK), so the others will wait for ever"}},
		{"ACEsuit/mace#168", "", "check --framework deepspeed --world 8 --nodes 2 --ranks-per-node 1", 1,
			[]string{"error [missing-rank]: the machines start 2 of the 8 ranks: no process is rank 2-7"}},
		{"ACEsuit/mace#435", dumps(srun+" SLURM_GPUS_PER_TASK=1 CUDA_VISIBLE_DEVICES=0", "SLURM_PROCID=0 SLURM_LOCALID=0", "SLURM_PROCID=1 SLURM_LOCALID=1"), "env file --strict", 1,
			[]string{"warning [local-rank-beyond-devices]: SLURM_LOCALID is 1, but CUDA_VISIBLE_DEVICES=0 shows only 1 device", "--gpu-bind=none", "0 errors, 1 warning"}},
		{"PaddlePaddle/Paddle#37116", "PADDLE_TRAINER_ID=1\nPADDLE_TRAINER_ENDPOINTS=127.0.0.1:6070,10.0.0.2:6070\nPADDLE_CURRENT_ENDPOINT=10.0.0.2:6070\n", "env file", 1,
			[]string{"error [loopback-across-hosts]: PADDLE_TRAINER_ENDPOINTS has the loopback address 127.0.0.1:6070, but the job spans several hosts"}},
		{"NVIDIA-NeMo/Speech#14838", "", "check --framework megatron --world 8 --sizes tp=2,pp=4,cp=2", 2,
			[]string{"world 8 is not divisible by pp 4 x cp 2 x tp 2 = 16", "nearest sizes that work"}},
		{"horovod/horovod#2725", "", "check --framework megatron --world 4 --sizes tp=2 --topo bridged.txt --strict", 1,
			[]string{"[tensor-crosses-islands]: the tp group of ranks 0-1 crosses NVLink islands", "CUDA_VISIBLE_DEVICES=0,3,1,2"}},
		{"NVIDIA/go-gpuallocator#17", "GPU0 GPU1 GPU2 CPU Affinity\nGPU0 X PHB PHB 0-7\nGPU1 PHB X PHB 8-15\nGPU2 PHB PHB X 8-15\n", "check --framework deepspeed --world 2 --topo file --strict", 1,
			[]string{"[spans-numa]: the dp group of ranks 0-1 spans NUMA nodes on node 0, between GPUs 0 and 1"}},
		{"tensorflow/tensorflow#5789", pcieSwitches(16), "check --framework deepspeed --world 16 --topo file --strict", 1,
			[]string{"[peer-limit]: GPU 0 of node 0 has 15 possible peers in this job, but the hardware maps at most 8"}},
	} {
		t.Run(c.report, func(t *testing.T) {
			inFolder(t, map[string]string{"file": c.file})
			stdout, stderr := run(t, c.status, c.args)
			testenv.WantText(t, stdout+stderr, c.want...)
		})
	}
}

func TestOneProcessMayDriveSeveralGPUs(t *testing.T) {
	inFolder(t, map[string]string{
		"jax":    dumps("COORDINATOR_ADDRESS=n0:6666 NUM_PROCESSES=2", "PROCESS_ID=0", "PROCESS_ID=1"),
		"server": "CUDA_VISIBLE_DEVICES=0,1,2,3\n",
	})
	run(t, 0, "check --strict --framework devicemesh --sizes dp=2,tp=8 --env-file jax")
	run(t, 1, "check --framework devicemesh --sizes dp=1 --env-file jax")
	run(t, 0, "check --strict --framework vllm --sizes tp=4 --env-file server")
	run(t, 1, "check --framework megatron --sizes tp=4 --env-file server")
}
