package env

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// wantFindings compares all the findings, each written "SEVERITY CODE VARIABLE".
func wantFindings(t *testing.T, job *Job, want ...string) {
	t.Helper()
	var got []string
	for _, f := range job.Findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Variable))
		if f.Remedy == "" || f.Message == "" {
			t.Errorf("incomplete finding %+v", f)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q\n%+v", got, want, job.Findings)
	}
}

func TestFindingsOfOneProcess(t *testing.T) {
	for _, c := range [][]string{
		{collective + "PADDLE_TRAINERS_NUM=2", "error count-mismatch PADDLE_TRAINERS_NUM"},
		{collective + "PADDLE_TRAINER_ID=4", "error index-out-of-range PADDLE_TRAINER_ID"},
		{collective + "PADDLE_TRAINER_ID=-1", "error index-out-of-range PADDLE_TRAINER_ID"},
		{collective + "PADDLE_TRAINER_ID=$ID", "error bad-value PADDLE_TRAINER_ID"},
		{collective + "PADDLE_CURRENT_ENDPOINT=c:1", "error endpoint-not-listed PADDLE_CURRENT_ENDPOINT"},
		{collective + "PADDLE_CURRENT_ENDPOINT=a:1", "error endpoint-misplaced PADDLE_CURRENT_ENDPOINT"},
		{collective + "PADDLE_TRAINER_ENDPOINTS=a:1,a:1,b:1,b:2", "error duplicate-address PADDLE_TRAINER_ENDPOINTS"},
		{collective + "PADDLE_TRAINER_ENDPOINTS=a:1,a:2,b:1,b:2,", "error bad-value PADDLE_TRAINER_ENDPOINTS", "error count-mismatch PADDLE_TRAINERS_NUM"},
		{collective + "PADDLE_TRAINER_ENDPOINTS=a,a:2,b:1,b:2", "error bad-value PADDLE_TRAINER_ENDPOINTS"},
		{collective + "PADDLE_TRAINER_ENDPOINTS=127.0.0.1:1,a:2,b:1,b:2", "error loopback-across-hosts PADDLE_TRAINER_ENDPOINTS"},
		{collective + "-PADDLE_CURRENT_ENDPOINT PADDLE_CURRENT_ENDPOINTS=b:2",
			"warning misspelt-variable PADDLE_CURRENT_ENDPOINTS", "warning missing-variable PADDLE_CURRENT_ENDPOINT"},
		{collective + "-PADDLE_TRAINER_ID PADDLE_CURRENT_ENDPOINT=a:1", "warning missing-variable PADDLE_TRAINER_ID"},
		{collective + "PADDLE_PSERVERS_IP_PORT_LIST=s:1", "warning ignored-variable PADDLE_PSERVERS_IP_PORT_LIST"},
		{collective + "TRAINING_ROLE=worker", "warning ignored-variable TRAINING_ROLE"},
		{collective + "PADDLE_TRAINING_ROLE=PSERVER", "error bad-value PADDLE_TRAINING_ROLE"},
		{collective + "FLAGS_selected_gpus=gpu", "error bad-value FLAGS_selected_gpus"},
		{collective + "CUDA_VISIBLE_DEVICES=5", "error local-rank-beyond-devices FLAGS_selected_gpus"},
		{"PADDLE_TRAINER_ID=0", "warning single-process-fallback PADDLE_TRAINER_ENDPOINTS"},
		{"PADDLE_TRAINER_ID=0 PADDLE_TRAINERS_NUM=2", "warning single-process-fallback PADDLE_TRAINER_ENDPOINTS", "error count-mismatch PADDLE_TRAINERS_NUM"},

		{psServer + "-PADDLE_PSERVERS_IP_PORT_LIST", "warning single-process-fallback PADDLE_PSERVERS_IP_PORT_LIST"},
		{psServer + "-POD_IP", "error missing-variable POD_IP"},
		{psServer + "-PADDLE_PORT", "error missing-variable PADDLE_PORT"},
		{psServer + "-PADDLE_TRAINERS_NUM", "error missing-variable PADDLE_TRAINERS_NUM"},
		{psServer + "PADDLE_PORT=3", "error endpoint-not-listed POD_IP"},
		{psServer + "PADDLE_PSERVERS_IP_PORT_LIST=s:2,s:2", "error duplicate-address PADDLE_PSERVERS_IP_PORT_LIST"},
		{psServer + "PADDLE_PSERVERS_IP_PORT_LIST=a:1,s:2", "error duplicate-address PADDLE_TRAINER_ENDPOINTS"},
		{psServer + "PADDLE_PSERVERS_IP_PORT_LIST=localhost:1,s:2", "error loopback-across-hosts PADDLE_PSERVERS_IP_PORT_LIST"},
		{psJob + "-PADDLE_TRAINER_ENDPOINTS", "error missing-variable TRAINING_ROLE"},
		{psTrainer + "TRAINING_ROLE=trainer", "error bad-value TRAINING_ROLE"},
		{psTrainer + "-PADDLE_TRAINER_ID", "error missing-variable PADDLE_TRAINER_ID"},
		{psTrainer + "-POD_IP", "warning missing-variable POD_IP"},
		{psTrainer + "PADDLE_TRAINERS_NUM=3 PADDLE_TRAINER_ID=2", "error count-mismatch PADDLE_TRAINERS_NUM", "error index-out-of-range PADDLE_TRAINER_ID"},
		{psTrainer + "PADDLE_CURRENT_ENDPOINT=b:1", "warning ignored-variable PADDLE_CURRENT_ENDPOINT"},

		{torchrun + "RANK=4", "error index-out-of-range RANK"},
		{torchrun + "LOCAL_RANK=2", "error index-out-of-range LOCAL_RANK"},
		{torchrun + "GROUP_RANK=2", "error index-out-of-range GROUP_RANK"},
		{torchrun + "WORLD_SIZE=0", "error bad-value WORLD_SIZE"},
		{torchrun + "LOCAL_WORLD_SIZE=8", "error count-mismatch LOCAL_WORLD_SIZE"},
		{torchrun + "-RANK", "error missing-variable RANK"},
		{torchrun + "-MASTER_ADDR MASTER_ADDRESS=a", "error missing-variable MASTER_ADDR", "warning misspelt-variable MASTER_ADDRESS"},
		{torchrun + "CUDA_VISIBLE_DEVICE=0,1", "warning misspelt-variable CUDA_VISIBLE_DEVICE"},
		{torchrun + "MASTER_ADDR=tcp://a:1", "error bad-value MASTER_ADDR"},
		{torchrun + "MASTER_PORT=70000", "error bad-value MASTER_PORT"},
		{torchrun + "MASTER_ADDR=localhost", "error loopback-across-hosts MASTER_ADDR"},
		{torchrun + "MASTER_ADDR=127.0.1.1", "error loopback-across-hosts MASTER_ADDR"},
		{torchrun + "CUDA_VISIBLE_DEVICES=3", "error local-rank-beyond-devices LOCAL_RANK"},
		{torchrun + "CUDA_VISIBLE_DEVICES=", "warning no-visible-device CUDA_VISIBLE_DEVICES"},
		{torchrun + "CUDA_VISIBLE_DEVICES=-1", "warning no-visible-device CUDA_VISIBLE_DEVICES"},
		{torchrun + "CUDA_VISIBLE_DEVICES=2,2", "error shared-gpu CUDA_VISIBLE_DEVICES"},
		{torchrun + "CUDA_VISIBLE_DEVICES=0,x,1", "warning bad-value CUDA_VISIBLE_DEVICES", "error local-rank-beyond-devices LOCAL_RANK"},
		{"A=1", "warning single-process-fallback RANK"},

		{sbatch, "warning no-slurm-step SLURM_STEP_NODELIST"},
		{"SLURM_PROCID=0", "warning single-process-fallback SLURM_NTASKS"},
		{srun + "SLURM_NTASKS=8", "error count-mismatch SLURM_TASKS_PER_NODE"},
		{srun + "SLURM_TASKS_PER_NODE=2(x3", "error bad-value SLURM_TASKS_PER_NODE"},
		{srun + "SLURM_LOCALID=1", "error index-out-of-range SLURM_LOCALID"},
		{srun + "WORLD_SIZE=4", "error count-mismatch WORLD_SIZE"},
		{srun + "RANK=0 WORLD_SIZE=7 MASTER_ADDR=a MASTER_PORT=1", "warning ignored-variable SLURM_PROCID"},
		{mpirun + "OMPI_COMM_WORLD_RANK=4", "error index-out-of-range OMPI_COMM_WORLD_RANK"},
	} {
		t.Run(c[1], func(t *testing.T) { wantFindings(t, read(Options{}, c[0]), c[1:]...) })
	}
}

// everyRank returns a right job of two nodes with two ranks each.
func everyRank(launcher Launcher) []string {
	var all []string
	for rank := range 4 {
		format := map[Launcher]string{
			Torchrun: torchrun + "RANK=%d LOCAL_RANK=%d GROUP_RANK=%d %.0s",
			Paddle:   collective + "PADDLE_TRAINER_ID=%d FLAGS_selected_gpus=%d PADDLE_CURRENT_ENDPOINT=%[4]s ",
			Slurm:    srun + "SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=2(x2) SLURM_PROCID=%d SLURM_LOCALID=%d SLURM_NODEID=%d SLURMD_NODENAME=%.1s ",
			OpenMPI:  mpirun + "OMPI_COMM_WORLD_RANK=%d OMPI_COMM_WORLD_LOCAL_RANK=%[2]d ",
		}[launcher]
		all = append(all, fmt.Sprintf(format, rank, rank%2, rank/2, []string{"a:1", "a:2", "b:1", "b:2"}[rank]))
	}
	return all
}

func TestFindingsAcrossProcesses(t *testing.T) {
	for _, c := range []struct {
		launcher  Launcher
		all, last string // added to every process, and to the last
		want      []string
	}{
		{launcher: Torchrun}, {launcher: Paddle}, {launcher: Slurm}, {launcher: OpenMPI},
		{launcher: Torchrun, all: "CUDA_VISIBLE_DEVICES=4,5"},
		{Torchrun, "", "RANK=2", []string{"error duplicate-rank RANK", "error missing-rank RANK"}},
		{Torchrun, "", "LOCAL_RANK=0", []string{"error duplicate-local-rank LOCAL_RANK"}},
		{OpenMPI, "", "OMPI_COMM_WORLD_LOCAL_RANK=0", []string{"error duplicate-local-rank OMPI_COMM_WORLD_LOCAL_RANK"}},
		{Torchrun, "", "WORLD_SIZE=8", []string{"error world-mismatch WORLD_SIZE"}},
		{Torchrun, "WORLD_SIZE=2000000000", "", []string{"error missing-rank RANK"}},
		{Torchrun, "", "MASTER_ADDR=b", []string{"error master-mismatch MASTER_ADDR"}},
		{Torchrun, "", "MASTER_PORT=1", []string{"error master-mismatch MASTER_PORT"}},
		{Slurm, "MASTER_ADDR=::1", "", []string{"error loopback-across-hosts MASTER_ADDR"}},
		{Torchrun, "CUDA_VISIBLE_DEVICES=0,1", "CUDA_VISIBLE_DEVICES=1,0", []string{"error shared-gpu CUDA_VISIBLE_DEVICES"}},
		{Paddle, "", "-FLAGS_selected_gpus CUDA_VISIBLE_DEVICES=0", []string{"error shared-gpu FLAGS_selected_gpus"}},
		{Paddle, "", "PADDLE_TRAINER_ENDPOINTS=a:2,a:1,b:1,b:2", []string{"error endpoints-mismatch PADDLE_TRAINER_ENDPOINTS"}},
		{Paddle, "", "PADDLE_CURRENT_ENDPOINT=b:1", []string{"error endpoint-misplaced PADDLE_CURRENT_ENDPOINT", "error duplicate-address PADDLE_CURRENT_ENDPOINT"}},
		{OpenMPI, "", torchrun, []string{"error launcher-mismatch OMPI_COMM_WORLD_RANK"}},
		// Per-task binding shows every task its own card as device 0: none is shared.
		{Slurm, "CUDA_VISIBLE_DEVICES=0 SLURM_GPUS_PER_TASK=1", "", []string{"warning local-rank-beyond-devices SLURM_LOCALID"}},
		// Two launchers on one host rehearse two nodes.
		{launcher: Torchrun, all: "MASTER_ADDR=localhost HOSTNAME=box"},
	} {
		t.Run(fmt.Sprint(c.launcher, c.want), func(t *testing.T) {
			environments := everyRank(c.launcher)
			for i := range environments {
				environments[i] += c.all + " "
			}
			environments[3] += c.last
			wantFindings(t, read(Options{}, environments...), c.want...)
		})
	}
}

func TestPartialJobsLackNoRank(t *testing.T) {
	some := everyRank(Torchrun)[1:3]
	wantFindings(t, read(Options{Partial: true}, some...))
	if got := read(Options{}, some...).Findings; len(got) != 1 || !strings.Contains(got[0].Message, "no process is rank 0, 3 of 4") {
		t.Errorf("got %+v", got)
	}
}

func TestServersAndWorkersAreNumberedApart(t *testing.T) {
	job := []string{psTrainer, psTrainer + "PADDLE_TRAINER_ID=1 POD_IP=b", psServer}
	wantFindings(t, read(Options{}, job...), "error missing-rank PADDLE_PORT")
	wantFindings(t, read(Options{}, append(job, psServer+"PADDLE_PORT=1")...))
	wantFindings(t, read(Options{Partial: true}, append(job, psServer)...), "error duplicate-rank PADDLE_PORT")
}

func TestOneGPUByUUIDIsSharedWhateverTheNode(t *testing.T) {
	const own = "WORLD_SIZE=2 LOCAL_RANK=0 MASTER_ADDR=a MASTER_PORT=1 CUDA_VISIBLE_DEVICES=GPU-ab12 "
	wantFindings(t, read(Options{}, own+"RANK=0 HOSTNAME=pod0", own+"RANK=1 HOSTNAME=pod1"), "error shared-gpu CUDA_VISIBLE_DEVICES")
}

func TestAMistakeOfEveryProcessIsOneFinding(t *testing.T) {
	environments := everyRank(Torchrun)
	for i := range environments {
		environments[i] += "MASTER_PORT=http"
	}
	if got := read(Options{}, environments...).Findings; len(got) != 1 || !slices.Equal(got[0].Sources, []string{"p0", "p1", "p2", "p3"}) {
		t.Errorf("got %+v", got)
	}
}

func TestSecretsStayOut(t *testing.T) {
	for _, env := range []string{
		collective + "AWS_SECRET_ACCESS_KEY=hunter2 PADDLE_TOKEN=hunter2 PADDLE_CURRENT_ENDPOINTS=hunter2",
		collective + "PADDLE_CURRENT_ENDPOINT=me:hunter2@b:2",
		collective + "PADDLE_TRAINER_ENDPOINTS=me:hunter2@a:1,a:2,b:1,b:2",
		psTrainer + "PADDLE_TRAINER_ENDPOINTS=me:hunter2@a:1,b:1 PADDLE_PSERVERS_IP_PORT_LIST=me:hunter2@s:1",
		torchrun + "MASTER_ADDR=tcp://me:hunter2@a SLURM_JWT=hunter2",
	} {
		job := read(Options{}, env, env)
		if data, err := json.Marshal(job); err != nil || strings.Contains(string(data), "hunter2") {
			t.Errorf("%s, %v", data, err)
		}
	}
}
