package env

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// launch is a healthy job. In its environment, # stands for the process's index,
// and % and @ for its local rank and its node when each node has two.
type launch struct {
	processes   int
	environment string
}

const (
	address  = "MASTER_ADDR=n0 MASTER_PORT=6000 "
	nodeTask = "SLURM_PROCID=# SLURM_NTASKS=2 SLURM_NODEID=# SLURM_NNODES=2 SLURM_LOCALID=0 SLURM_STEP_NODELIST=n[0-1] " +
		"SLURM_STEP_TASKS_PER_NODE=1(x2) SLURMD_NODENAME=n# SLURM_GPUS_ON_NODE=4 CUDA_VISIBLE_DEVICES=0,1,2,3 "
)

var launches = map[string]launch{
	"PyTorchJob":          {2, address + "HOSTNAME=n# RANK=# WORLD_SIZE=16 PET_NNODES=2 PET_NPROC_PER_NODE=8 PET_NODE_RANK=# PET_MASTER_ADDR=n0 PET_MASTER_PORT=6000"},
	"old PyTorchJob":      {2, address + "HOSTNAME=n# RANK=# WORLD_SIZE=2"},
	"elastic PyTorchJob":  {3, "HOSTNAME=n# PET_NNODES=2:4 PET_NPROC_PER_NODE=auto PET_RDZV_BACKEND=c10d PET_RDZV_ENDPOINT=n0:6000 PET_RDZV_ID=job"},
	"TrainJob":            {2, "HOSTNAME=n# PET_NNODES=2 PET_NPROC_PER_NODE=auto PET_NODE_RANK=# PET_MASTER_ADDR=n0.job PET_MASTER_PORT=29500"},
	"ranks of a TrainJob": {4, address + "HOSTNAME=n@ PET_NNODES=2 PET_NODE_RANK=@ RANK=# WORLD_SIZE=4 LOCAL_RANK=% LOCAL_WORLD_SIZE=2 GROUP_RANK=@"},
	"PaddleJob":           {2, "HOSTNAME=n# PADDLE_NNODES=2 PADDLE_MASTER=n0:36543 PADDLE_JOB_ID=job"},
	"JAXJob":              {2, "HOSTNAME=n# COORDINATOR_ADDRESS=n0 COORDINATOR_PORT=6666 NUM_PROCESSES=2 PROCESS_ID=#"},
	"TFJob":               {2, `HOSTNAME=n# TF_CONFIG={"cluster":{"worker":["n0:1","n1:1"]},"task":{"type":"worker","index":#}}`},
	"MPIJob's launcher":   {1, "K_MPI_JOB_ROLE=launcher OMPI_MCA_orte_default_hostfile=/etc/mpi/hostfile"},
	"before Lightning":    {2, address + "HOSTNAME=n# NODE_RANK=# WORLD_SIZE=4"},
	"Lightning":           {4, address + "HOSTNAME=n@ NODE_RANK=@ LOCAL_RANK=% WORLD_SIZE=4"},
	"srun torchrun":       {2, address + nodeTask + "WORLD_SIZE=8"},
	"srun with PET":       {2, nodeTask + "PET_NNODES=2 PET_NPROC_PER_NODE=4 PET_MASTER_ADDR=n0"},
	"mpirun torchrun":     {2, address + "HOSTNAME=n# OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1 WORLD_SIZE=8"},
	"srun": {4, "SLURM_PROCID=# SLURM_NTASKS=4 SLURM_NPROCS=4 SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS_PER_NODE=2 SLURM_NODEID=@ SLURM_NNODES=2 SLURM_LOCALID=% " +
		"SLURM_STEP_NODELIST=n[0-1] SLURM_STEP_TASKS_PER_NODE=2(x2) SLURMD_NODENAME=n@ SLURM_GPUS_ON_NODE=2 SLURM_TRES_PER_TASK=cpu=4 PMI_RANK=# PMI_SIZE=4"},
	"Ray":                  {4, address + "HOSTNAME=n0 RANK=# WORLD_SIZE=4 LOCAL_RANK=0 CUDA_VISIBLE_DEVICES=#"},
	"Ray Train":            {4, address + "RAY_JOB_ID=1 HOSTNAME=n@ RANK=# WORLD_SIZE=4 LOCAL_RANK=% LOCAL_WORLD_SIZE=2 NODE_RANK=@ CUDA_VISIBLE_DEVICES=4,5 ACCELERATE_TORCH_DEVICE=cuda:%"},
	"DeepSpeed":            {4, address + "RANK=# WORLD_SIZE=4 LOCAL_RANK=% LOCAL_SIZE=2 CROSS_RANK=@ CROSS_SIZE=2 CUDA_VISIBLE_DEVICES=0,1"},
	"a script's own ranks": {4, address + "RANK=# WORLD_SIZE=4 NNODES=2 NPROC_PER_NODE=2"},
	"counted pods":         {2, address + "RANK=# WORLD_SIZE=2 NNODES=2 NPROC_PER_NODE=8"},
	"Ray in a PyTorchJob":  {4, address + "RAY_JOB_ID=1 RANK=# WORLD_SIZE=4 CUDA_VISIBLE_DEVICES=# PET_NNODES=1 PET_NPROC_PER_NODE=4 PET_NODE_RANK=0"},
	"an srun for each node": {2, address + "SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_NODEID=0 SLURM_LOCALID=0 SLURM_STEP_NUM_NODES=1 SLURM_STEP_NODELIST=n# " +
		"SLURMD_NODENAME=n# SLURM_JOB_NODELIST=n[0-1] SLURM_GPUS_ON_NODE=4 WORLD_SIZE=8 NODE_RANK=#"},
	"Hydra":    {4, "PMI_RANK=# PMI_SIZE=4 MPI_LOCALRANKID=% MPI_LOCALNRANKS=2 HOSTNAME=login MPIR_CVAR_CH3_INTERFACE_HOSTNAME=n@"},
	"torchrun": {4, address + "HOSTNAME=n@ RANK=# WORLD_SIZE=4 LOCAL_RANK=% LOCAL_WORLD_SIZE=2 GROUP_RANK=@"},
}

// with returns the environments, with settings added to all and to the last.
func (l launch) with(all, last string) []string {
	var environments []string
	for i := range l.processes {
		text := l.environment + " " + all
		if i == l.processes-1 {
			text += " " + last
		}
		environments = append(environments, strings.NewReplacer("#", fmt.Sprint(i), "%", fmt.Sprint(i%2), "@", fmt.Sprint(i/2)).Replace(text))
	}
	return environments
}

func TestHealthyLaunchesHaveNoFinding(t *testing.T) {
	for name, l := range launches {
		t.Run(name, func(t *testing.T) {
			wantFindings(t, read(Options{}, l.with("", "")...))
			for _, environment := range l.with("", "") {
				wantFindings(t, read(Options{Prologue: true}, environment))
			}
		})
	}
}

func TestChangedLaunches(t *testing.T) {
	// Each case is a launch, settings for all its processes, settings for the last, and the findings.
	for _, c := range [][]string{
		{"PyTorchJob", "", "PET_NODE_RANK=0", "error duplicate-rank PET_NODE_RANK"},
		{"PyTorchJob", "", "PET_NODE_RANK=2", "error index-out-of-range PET_NODE_RANK"},
		{"PyTorchJob", "PET_NNODES=3 WORLD_SIZE=24", "", "error missing-rank PET_NNODES"},
		{"PyTorchJob", "-WORLD_SIZE", "PET_NNODES=3", "error world-mismatch PET_NNODES"},
		{"PyTorchJob", "-WORLD_SIZE", "PET_NPROC_PER_NODE=4", "warning world-mismatch PET_NPROC_PER_NODE"},
		{"PyTorchJob", "WORLD_SIZE=2", ""},
		{"PyTorchJob", "WORLD_SIZE=12", "", "warning count-mismatch WORLD_SIZE"},
		{"PyTorchJob", "CUDA_VISIBLE_DEVICES=0,1", "", "error local-rank-beyond-devices PET_NPROC_PER_NODE"},
		{"PyTorchJob", "PET_MASTER_ADDR=localhost", "", "error loopback-across-hosts PET_MASTER_ADDR"},
		{"PyTorchJob", "PET_NPROC_PER_NODE=all", "", "error bad-value PET_NPROC_PER_NODE"},
		{"PyTorchJob", "", "LOCAL_RANK=0", "warning launcher-mismatch PET_NNODES"},
		{"old PyTorchJob", "MASTER_ADDR=localhost", "MASTER_ADDR=n0"},
		{"old PyTorchJob", "MASTER_ADDR=localhost", "", "error loopback-across-hosts MASTER_ADDR"},
		{"elastic PyTorchJob", "PET_NODE_RANK=0", ""},
		{"elastic PyTorchJob", "PET_NNODES=4:8", "", "error missing-rank PET_NNODES"},
		{"elastic PyTorchJob", "PET_NNODES=4:2", "", "error bad-value PET_NNODES"},
		{"elastic PyTorchJob", "PET_RDZV_ID=job#", "", "error master-mismatch PET_RDZV_ID"},
		{"elastic PyTorchJob", "PET_RDZV_ENDPOINT=localhost:0", "", "error loopback-across-hosts PET_RDZV_ENDPOINT"},
		{"elastic PyTorchJob", "PET_STANDALONE=1", "", "error loopback-across-hosts PET_STANDALONE"},
		{"TrainJob", "-PET_MASTER_ADDR", "", "warning missing-variable PET_MASTER_ADDR"},
		{"TrainJob", "", "PET_MASTER_PORT=1", "error master-mismatch PET_MASTER_PORT"},
		{"PaddleJob", "PADDLE_MASTER=10.0.0.1:1", "PADDLE_MASTER=n0:1"},
		{"PaddleJob", "PADDLE_NNODES=3", "", "error missing-rank PADDLE_NNODES"},
		{"JAXJob", "PROCESS_ID=0", "", "error duplicate-rank PROCESS_ID", "error missing-rank PROCESS_ID"},
		{"TFJob", "", `TF_CONFIG={"cluster":{"worker":["n0:1","n1:1"]},"task":{"type":"ps","index":0}}`, "error index-out-of-range TF_CONFIG", "error missing-rank TF_CONFIG"},
		{"TFJob", "TF_CONFIG={'cluster':1}", "", "error bad-value TF_CONFIG"},
		{"TFJob", `TF_CONFIG={"sparseCluster":{},"task":{"type":"worker","index":#}}`, ""},
		{"before Lightning", "NODE_RANK=0", "", "error duplicate-rank NODE_RANK"},
		{"Lightning", "NODE_RANK=0 HOSTNAME=n0", "", "error duplicate-local-rank LOCAL_RANK", "error duplicate-local-rank LOCAL_RANK"},

		{"srun torchrun", "RANK=#", ""},
		{"srun torchrun", "NODE_RANK=0", "", "error duplicate-rank NODE_RANK"},
		{"srun torchrun", "WORLD_SIZE=16", "", "error local-rank-beyond-devices WORLD_SIZE"},
		{"srun torchrun", "WORLD_SIZE=7", "", "warning count-mismatch WORLD_SIZE"},
		{"srun torchrun", "", "WORLD_SIZE=4", "error world-mismatch WORLD_SIZE"},
		{"srun torchrun", "MASTER_ADDR=n#", "", "error master-mismatch MASTER_ADDR"},
		{"srun with PET", "PET_NNODES=4", "", "error count-mismatch PET_NNODES", "error missing-rank PET_NNODES"},
		{"srun with PET", "SLURM_NTASKS=8", "", "warning count-mismatch SLURM_NTASKS"},
		{"mpirun torchrun", "CUDA_VISIBLE_DEVICES=0,1", "", "error local-rank-beyond-devices WORLD_SIZE"},
		{"an srun for each node", "-SLURM_JOB_NODELIST SLURM_JOB_NUM_NODES=2", ""},
		{"an srun for each node", "-WORLD_SIZE PET_NNODES=2 PET_NPROC_PER_NODE=4", ""},
		{"an srun for each node", "NODE_RANK=0", "", "error duplicate-rank NODE_RANK"},
		{"DeepSpeed", "MASTER_ADDR=127.0.0.1", "", "error loopback-across-hosts MASTER_ADDR"},
		{"DeepSpeed", "NCCL_SOCKET_IFNAME=lo", "", "error loopback-across-hosts NCCL_SOCKET_IFNAME"},
		{"DeepSpeed", "", "CUDA_VISIBLE_DEVICES=1,0", "error shared-gpu CUDA_VISIBLE_DEVICES"},
		{"srun", "WORLD_SIZE=8", "", "error count-mismatch WORLD_SIZE"},
		{"srun", "SLURM_STEP_NUM_TASKS=2", "", "error count-mismatch SLURM_STEP_NUM_TASKS"},
		{"srun", "SLURM_NPROCS=2", "", "warning count-mismatch SLURM_NPROCS"},
		{"srun", "SLURM_NTASKS_PER_NODE=8", "", "warning count-mismatch SLURM_NTASKS_PER_NODE"},
		{"srun", "-SLURM_NTASKS_PER_NODE SLURM_NNODES=3", "", "warning count-mismatch SLURM_NNODES"},
		{"srun", "SLURM_GPUS_ON_NODE=1", "", "error local-rank-beyond-devices SLURM_STEP_TASKS_PER_NODE", "error local-rank-beyond-devices SLURM_LOCALID"},
		{"srun", "-SLURM_GPUS_ON_NODE SLURM_GPUS_PER_NODE=a100:2", ""},
		{"srun", "CUDA_VISIBLE_DEVICES=0,1,2,3", "", "warning count-mismatch CUDA_VISIBLE_DEVICES"},
		{"srun", address + "SLURM_GPUS_PER_TASK=1 SLURM_GPUS_ON_NODE=1 CUDA_VISIBLE_DEVICES=0 RANK=# WORLD_SIZE=4 LOCAL_RANK=0", ""},

		{"Ray", "CUDA_VISIBLE_DEVICES=0,1,2,3", "", "error duplicate-local-rank LOCAL_RANK", "error shared-gpu CUDA_VISIBLE_DEVICES"},
		{"Ray", "-CUDA_VISIBLE_DEVICES", "", "error duplicate-local-rank LOCAL_RANK"},
		{"Ray", "", "CUDA_VISIBLE_DEVICES=0", "error duplicate-local-rank LOCAL_RANK", "error shared-gpu CUDA_VISIBLE_DEVICES"},
		{"Ray", "MASTER_ADDR=127.0.0.1 LOCAL_WORLD_SIZE=1", ""},
		{"Ray", "-HOSTNAME CUDA_VISIBLE_DEVICES=% LOCAL_WORLD_SIZE=2", ""},
		{"Ray", "RAY_JOB_ID=1 LOCAL_RANK=#", ""},
		{"Ray", "RAY_JOB_ID=1 -CUDA_VISIBLE_DEVICES LOCAL_RANK=#", "LOCAL_RANK=7"},
		{"Ray Train", "", "ACCELERATE_TORCH_DEVICE=cuda:0", "error shared-gpu CUDA_VISIBLE_DEVICES"},

		{"Hydra", "-MPIR_CVAR_CH3_INTERFACE_HOSTNAME", ""},
		{"Hydra", "SLURM_PROCID=@ SLURM_NTASKS=2 SLURM_STEP_NODELIST=n[0-1]", ""},
		{"Hydra", "-PMI_RANK -PMI_SIZE PMI_ID=#", ""},
		{"Hydra", "", "MPI_LOCALRANKID=0", "error duplicate-local-rank MPI_LOCALRANKID"},
		{"Hydra", "CUDA_VISIBLE_DEVICES=%", "", "warning local-rank-beyond-devices MPI_LOCALRANKID"},
		{"Hydra", "PMI_RANK=0 PMI_SIZE=1 MPI_LOCALNRANKS=1 MPI_LOCALRANKID=0 MPIR_CVAR_CH3_INTERFACE_HOSTNAME=n#", "", "error duplicate-rank PMI_RANK"},

		{"torchrun", "", "MASTER_ADDR=n0.cluster.example"},
		{"torchrun", "", "MASTER_ADDR=10.0.0.1", "warning master-mismatch MASTER_ADDR"},
		{"torchrun", "CUDA_VISIBLE_DEVICES=%", "", "warning local-rank-beyond-devices LOCAL_RANK"},
		{"torchrun", "CUDA_VISIBLE_DEVICES=0", "", "error local-rank-beyond-devices LOCAL_RANK", "error shared-gpu CUDA_VISIBLE_DEVICES", "error shared-gpu CUDA_VISIBLE_DEVICES"},
		{"torchrun", "CUDA_VISIBLE_DEVICES=0 NCCL_MULTI_RANK_GPU_ENABLE=1", ""},
		{"torchrun", "CUDA_VISIBLE_DEVICES=MIG-a# LOCAL_RANK=0", "", "warning mig-instances CUDA_VISIBLE_DEVICES"},
		{"torchrun", "CUDA_VISIBLE_DEVICES=MIG-a@,MIG-b@", "", "warning mig-instances CUDA_VISIBLE_DEVICES"},

		{"torchrun", "NCCL_SOCKET_IFNAME=eth@ GLOO_SOCKET_IFNAME=eth@ NCCL_DEBUG=INFO NCCL_IB_HCA=mlx5_@ NCCL_ALGO=Ring,Tree", "NCCL_ALGO=tree,ring NCCL_P2P_DISABLE=0"},
		{"torchrun", "NCCL_SOCKET_IFNAME=^lo,docker NCCL_PROTO=^LL128;allreduce:LL128", ""},
		{"torchrun", "NCCL_SOCKET_IFNAME==lo", "", "error loopback-across-hosts NCCL_SOCKET_IFNAME"},
		{"PyTorchJob", "NCCL_SOCKET_IFNAME=lo", "", "error loopback-across-hosts NCCL_SOCKET_IFNAME"},
		{"Ray", "NCCL_SOCKET_IFNAME=lo GLOO_SOCKET_IFNAME=lo", ""},
		{"torchrun", "GLOO_SOCKET_IFNAME=lo", "", "warning loopback-across-hosts GLOO_SOCKET_IFNAME"},
		{"torchrun", "GLOO_SOCKET_IFNAME=^lo", "", "warning network-setting GLOO_SOCKET_IFNAME"},
		{"torchrun", "", "GLOO_SOCKET_IFNAME=eth0,eth1", "warning network-mismatch GLOO_SOCKET_IFNAME"},
		{"torchrun", "NCCL_SOCKET_IFNAME=$IFACE", "", "warning bad-value NCCL_SOCKET_IFNAME"},
		{"torchrun", "NCCL_NET=IB NCCL_IB_DISABLE=1", "", "error network-setting NCCL_NET"},
		{"torchrun", "NCCL_PROTO=^LL,LL128,Simple", "", "error network-setting NCCL_PROTO"},
		{"torchrun", "NCCL_ALGO=rnig", "", "warning bad-value NCCL_ALGO"},
		{"torchrun", "NCCL_P2P_DISABLE=true", "", "warning bad-value NCCL_P2P_DISABLE"},
		{"torchrun", "NCCL_IB_DISABLED=1", "", "warning misspelt-variable NCCL_IB_DISABLED"},
		{"torchrun", "NCCL_ALGO=Ring", "NCCL_ALGO=Tree", "error network-mismatch NCCL_ALGO"},
		{"torchrun", "", "NCCL_ALGO=Tree", "warning network-mismatch NCCL_ALGO"},
		{"torchrun", "", "NCCL_IB_DISABLE=1", "warning network-mismatch NCCL_IB_DISABLE"},
	} {
		t.Run(strings.Join(c[:3], " "), func(t *testing.T) { wantFindings(t, read(Options{}, launches[c[0]].with(c[1], c[2])...), c[3:]...) })
	}
}

func TestANodeBeforeLaunchIsNoRank(t *testing.T) {
	const want = `role="launcher" worker_index=null is_first_worker=false local_rank=null node=1 node_num=2 `
	wantFields(t, read(Options{}, launches["PyTorchJob"].with("", "")[1]).Processes[0], want+"worker_num=16 local_size=8")
	task := launches["srun torchrun"].with("-WORLD_SIZE", "")[1]
	wantFields(t, read(Options{}, task).Processes[0], `role="worker" worker_index=1 worker_num=2`)
	wantFields(t, read(Options{World: 8}, task).Processes[0], want+"worker_num=8 local_size=4")
	wantFindings(t, read(Options{World: 8}, task))
	wantFindings(t, read(Options{World: 8}, task+" -SLURM_GPUS_ON_NODE -CUDA_VISIBLE_DEVICES"), "warning world-mismatch SLURM_NTASKS")
	wantFields(t, read(Options{World: 8}, launches["old PyTorchJob"].with("KUBERNETES_SERVICE_HOST=x", "")[1]).Processes[0], want)
}

func TestAPrologueOnItsMachine(t *testing.T) {
	twoGPUs := []inventory.Card{{Index: 0, UUID: "GPU-aa"}, {Index: 1, UUID: "GPU-ab"}}
	instances := []inventory.Card{{Index: 0, UUID: "MIG-aa"}, {Index: 0, UUID: "MIG-ab"}}
	const rank = "RANK=0 LOCAL_RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 GROUP_RANK=0 MASTER_ADDR=localhost MASTER_PORT=1 "
	for _, c := range []struct {
		cards       []inventory.Card
		environment string
		want        []string
	}{
		{twoGPUs, "A=1", nil},
		{twoGPUs, "RANK=-1 LOCAL_RANK=-1", nil},
		{twoGPUs, "LOCAL_RANK=0", nil},
		{twoGPUs, "RANK=0 LOCAL_RANK=0", nil},
		{twoGPUs, "RANK=1", []string{"error missing-variable WORLD_SIZE"}},
		{twoGPUs, "CUDA_VISIBLE_DEVICES=1,GPU-aa", nil},
		{twoGPUs, "CUDA_VISIBLE_DEVICES=4", []string{"error unknown-device CUDA_VISIBLE_DEVICES"}},
		{twoGPUs, "CUDA_VISIBLE_DEVICES=GPU-a", []string{"error unknown-device CUDA_VISIBLE_DEVICES"}},
		{twoGPUs, "CUDA_VISIBLE_DEVICES=0,4", []string{"warning unknown-device CUDA_VISIBLE_DEVICES"}},
		{nil, "CUDA_VISIBLE_DEVICES=0,0", []string{"error shared-gpu CUDA_VISIBLE_DEVICES"}},
		{nil, "CUDA_VISIBLE_DEVICES=0-3", []string{"warning bad-value CUDA_VISIBLE_DEVICES"}},
		{nil, "CUDA_VISIBLE_DEVICES=all", []string{"warning bad-value CUDA_VISIBLE_DEVICES", "warning no-visible-device CUDA_VISIBLE_DEVICES"}},
		{nil, "CUDA_VISIBLE_DEVICES=NoDevFiles", []string{"warning no-visible-device CUDA_VISIBLE_DEVICES"}},
		{twoGPUs, rank + "NCCL_SOCKET_IFNAME=eth GLOO_SOCKET_IFNAME=eth0", nil},
		{twoGPUs, rank + "NCCL_SOCKET_IFNAME==eth", []string{"error network-setting NCCL_SOCKET_IFNAME"}},
		{twoGPUs, rank + "NCCL_SOCKET_IFNAME=^lo,eth", []string{"error network-setting NCCL_SOCKET_IFNAME"}},
		{twoGPUs, "NCCL_SOCKET_IFNAME=ib", []string{"warning network-setting NCCL_SOCKET_IFNAME"}},
		{twoGPUs, rank + "GLOO_SOCKET_IFNAME=eth", []string{"warning network-setting GLOO_SOCKET_IFNAME"}},
		{twoGPUs, rank + "WORLD_SIZE=4 LOCAL_WORLD_SIZE=4", []string{"error local-rank-beyond-devices LOCAL_WORLD_SIZE"}},
		{twoGPUs, rank + "WORLD_SIZE=4 LOCAL_WORLD_SIZE=4 RANK=3 LOCAL_RANK=3", []string{"error local-rank-beyond-devices LOCAL_RANK"}},
		{twoGPUs, rank + "WORLD_SIZE=4", []string{"warning loopback-across-hosts MASTER_ADDR"}},
		{twoGPUs, rank + "RANK=1 LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=1", []string{"warning local-rank-beyond-devices LOCAL_RANK"}},
		{twoGPUs, rank + "RANK=1 LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=0", []string{"error local-rank-beyond-devices LOCAL_RANK"}},
		{twoGPUs, "SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_LOCALID=3 SLURM_STEP_NODELIST=n0 SLURM_GPUS_PER_TASK=2 CUDA_VISIBLE_DEVICES=0,1",
			[]string{"warning local-rank-beyond-devices SLURM_LOCALID"}},
		{twoGPUs, "PET_NPROC_PER_NODE=8", []string{"error local-rank-beyond-devices PET_NPROC_PER_NODE"}},
		{twoGPUs, "WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=1", nil},
		{twoGPUs, "SLURM_PROCID=0 SLURM_NODEID=0 SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=64(x2) WORLD_SIZE=4", nil},
		{twoGPUs, "SLURM_PROCID=0 SLURM_NODEID=0 SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=4 SLURM_NTASKS=4", []string{"warning local-rank-beyond-devices SLURM_TASKS_PER_NODE"}},
		{twoGPUs, "SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NODELIST=n0 SLURM_STEP_ID=" + interactiveStep, nil},
		{instances, "A=1", nil},
		{instances, "CUDA_VISIBLE_DEVICES=MIG-ab", nil},
		{instances, rank, []string{"error mig-instances CUDA_VISIBLE_DEVICES"}},
	} {
		t.Run(c.environment, func(t *testing.T) {
			wantFindings(t, read(Options{Prologue: true, Hardware: &Hardware{Cards: c.cards, Interfaces: []string{"lo", "eth0"}}}, c.environment), c.want...)
		})
	}
}
