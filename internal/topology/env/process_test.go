package env

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// Right environments. A later setting of a name wins, and -NAME unsets it.
const (
	collective = "PADDLE_TRAINER_ENDPOINTS=a:1,a:2,b:1,b:2 PADDLE_TRAINERS_NUM=4 PADDLE_TRAINER_ID=3 PADDLE_CURRENT_ENDPOINT=b:2 FLAGS_selected_gpus=1 "
	psJob      = "PADDLE_PSERVERS_IP_PORT_LIST=s:1,s:2 PADDLE_TRAINER_ENDPOINTS=a:1,b:1 PADDLE_TRAINERS_NUM=2 "
	psTrainer  = psJob + "TRAINING_ROLE=TRAINER PADDLE_TRAINER_ID=0 POD_IP=a PADDLE_PORT=1 "
	psServer   = psJob + "TRAINING_ROLE=PSERVER POD_IP=s PADDLE_PORT=2 "
	torchrun   = "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 GROUP_RANK=1 GROUP_WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=29500 "
	sbatch     = "SLURM_PROCID=6 SLURM_NTASKS=7 SLURM_LOCALID=0 SLURM_NODEID=3 SLURM_TASKS_PER_NODE=2(x3),1 "
	srun       = sbatch + "SLURM_STEP_NODELIST=n[0-3] SLURMD_NODENAME=n3 HOSTNAME=login "
	mpirun     = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2 OMPI_COMM_WORLD_NODE_RANK=1 "
)

func read(options Options, environments ...string) *Job {
	var dumps []envdump.Dump
	for i, text := range environments {
		settings := strings.Fields(text)
		dump := envdump.FromEntries(fmt.Sprint("p", i), settings)
		for _, setting := range settings {
			if name, unset := strings.CutPrefix(setting, "-"); unset {
				delete(dump.Vars, name)
			}
		}
		dumps = append(dumps, dump)
	}
	return Read(dumps, options)
}

// wantFields compares the JSON fields that want names, as in `role="worker"`.
func wantFields(t *testing.T, p *Process, want string) {
	t.Helper()
	var fields map[string]json.RawMessage
	if data, err := json.Marshal(p); err != nil || json.Unmarshal(data, &fields) != nil {
		t.Fatalf("%s, %v", data, err)
	}
	for entry := range strings.FieldsSeq(want) {
		if name, value, _ := strings.Cut(entry, "="); string(fields[name]) != value {
			t.Errorf("%s is %s, want %s", name, fields[name], value)
		}
	}
}

func TestRightEnvironments(t *testing.T) {
	for name, c := range map[string]struct{ env, want string }{
		"collective": {collective, `launcher="paddle" paddle_mode="collective" role="worker" worker_index=3 worker_num=4 is_first_worker=false
			worker_endpoints=["a:1","a:2","b:1","b:2"] current_endpoint="b:2" server_num=0 server_index=null local_rank=1 node=1 node_num=2 device="1"`},
		"trainer":      {psTrainer, `paddle_mode="ps" role="worker" worker_index=0 worker_num=2 is_first_worker=true server_num=2 server_endpoints=["s:1","s:2"]`},
		"server":       {psServer, `role="server" server_index=1 server_num=2 worker_num=2 is_first_worker=false current_endpoint="s:2"`},
		"first server": {psServer + "PADDLE_PORT=1", `server_index=0 is_first_worker=false`},
		"heterogeneous trainer": {psJob + "TRAINING_ROLE=HETER_TRAINER PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST=h:1,h:2 POD_IP=h PADDLE_PORT=2",
			`role="heter-worker" worker_index=3`},
		"torchrun":            {torchrun, `launcher="torchrun" worker_index=3 worker_num=4 local_rank=1 local_size=2 node=1 master="a:29500" device="1"`},
		"mask":                {torchrun + "CUDA_VISIBLE_DEVICES=4,GPU-ab12,", `device="GPU-ab12"`},
		"IPv6":                {torchrun + "MASTER_ADDR=fd00::1", `worker_index=3`},
		"no local rank":       {"RANK=0 WORLD_SIZE=1 LOCAL_RANK=-1", `local_rank=null is_first_worker=true`},
		"srun":                {srun, `launcher="slurm" worker_index=6 worker_num=7 local_rank=0 local_size=1 node=3 node_num=4 host="n3"`},
		"old srun":            {srun + "-SLURM_NTASKS SLURM_NPROCS=7 SLURM_NODEID=2", `worker_num=7 local_size=2`},
		"torchrun under srun": {srun + torchrun, `launcher="torchrun" worker_index=3 worker_num=4 node=1`},
		"mpirun":              {mpirun, `launcher="openmpi" worker_index=3 worker_num=4 local_rank=1 local_size=2 node=null`},
		"mpirun under sbatch": {sbatch + mpirun, `launcher="openmpi" worker_index=3`},
		"innocent neighbours": {torchrun + "ROLE_RANK=3 ROLE_WORLD_SIZE=4 GLOBAL_RANK=3 GLOBAL_WORLD_SIZE=4 POD_ID=x BANK=1 HIP_VISIBLE_DEVICES=0 MASTER_HOST=b",
			`worker_index=3`},
	} {
		t.Run(name, func(t *testing.T) {
			job := read(Options{}, c.env)
			wantFields(t, job.Processes[0], c.want)
			wantFindings(t, job)
		})
	}
}

func TestConclusionsOfWrongEnvironments(t *testing.T) {
	for name, c := range map[string]struct {
		options   Options
		env, want string
	}{
		"collective fallback": {Options{PaddleMode: Collective}, "A=1", `worker_index=0 worker_num=1 worker_endpoints=["127.0.0.1:6170"] server_num=0`},
		"server fallback":     {Options{PaddleMode: ParameterServer}, psServer + "-PADDLE_PSERVERS_IP_PORT_LIST", `role="worker" worker_index=0 worker_num=1 server_num=0`},
		"the list counts":     {Options{}, collective + "PADDLE_TRAINERS_NUM=9 PADDLE_TRAINER_ID=7", `worker_index=7 worker_num=4`},
		"so does a comma":     {Options{}, "PADDLE_TRAINER_ENDPOINTS=a:1,a:2,", `worker_index=0 worker_num=3`},
		"the number counts":   {Options{}, psTrainer + "PADDLE_TRAINERS_NUM=9", `worker_num=9`},
		"servers are unread":  {Options{PaddleMode: Collective}, psServer, `role="worker" worker_num=2 server_num=0`},
		"launcher is chosen":  {Options{Launcher: Slurm}, srun + torchrun, `launcher="slurm" worker_index=6`},
		"no launcher":         {Options{}, "A=1", `launcher="none" worker_index=0 worker_num=1`},
	} {
		t.Run(name, func(t *testing.T) { wantFields(t, read(c.options, c.env).Processes[0], c.want) })
	}
}

func FuzzRead(f *testing.F) {
	for _, env := range []string{collective, psTrainer, psServer, torchrun + "CUDA_VISIBLE_DEVICES=0,GPU-a", srun, mpirun} {
		f.Add(env, "RANK=1")
	}
	for _, l := range launches {
		f.Add(l.with("NCCL_ALGO=ring", "")[0], "WORLD_SIZE=4")
	}
	f.Fuzz(func(t *testing.T, shared, own string) {
		const secret = "hunter2-hunter2"
		job := read(Options{}, shared+" API_TOKEN="+secret, shared+" "+own+" API_TOKEN="+secret)
		data, err := json.Marshal(job)
		if err != nil || strings.Contains(string(data), secret) && !strings.Contains(shared+own, secret) {
			t.Fatalf("%s, %v", data, err)
		}
		for _, f := range job.Findings {
			if f.Variable == "" || f.Remedy == "" || strings.Contains(f.Message, "%!") && !strings.Contains(shared+own, "%!") {
				t.Fatalf("incomplete finding %+v", f)
			}
		}
	})
}
