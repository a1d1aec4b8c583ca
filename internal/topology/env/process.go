// Package env works out what each process of a distributed job will conclude
// from its launcher's environment variables, and names the mistakes in them.
//
// docs/reference/launchers.md lists the launchers that it knows. It reads only the
// dumps that it is given, and neither a Process nor a finding holds the value of
// any variable but the launcher's own, the device mask, and NCCL's and Gloo's.
//
// A finding is an error only if the job is certain to fail, given that the program
// takes its settings from these variables and runs each rank on one GPU with NCCL.
package env

import (
	"math"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// Launcher names a convention for a process's variables.
type Launcher string

// The launchers.
const (
	Paddle     Launcher = "paddle"
	Torchrun   Launcher = "torchrun"
	Slurm      Launcher = "slurm"
	OpenMPI    Launcher = "openmpi"
	MPICH      Launcher = "mpich" // Hydra, which Intel MPI uses too
	JAX        Launcher = "jax"
	TensorFlow Launcher = "tensorflow"
	None       Launcher = "none"
)

// PaddleMode is the is_collective argument of Paddle's role maker.
type PaddleMode string

// Paddle's modes.
const (
	Collective      PaddleMode = "collective"
	ParameterServer PaddleMode = "ps"
)

// Role is a process's part in the job.
type Role string

// The roles.
const (
	Worker      Role = "worker"
	Agent       Role = "launcher" // it has yet to start its node's ranks
	Server      Role = "server"
	HeterWorker Role = "heter-worker"
	NoRole      Role = "unknown"
)

// Number is an index or a count that may be Unknown, which JSON shows as null.
type Number int

// Unknown stands for a number that the environment does not give.
const Unknown Number = math.MinInt

// Known reports whether the environment gives the number.
func (n Number) Known() bool { return n != Unknown }

func (n Number) String() string {
	if !n.Known() {
		return "?"
	}
	return strconv.Itoa(int(n))
}

// MarshalJSON writes the number, or null.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return []byte(n.String()), nil
}

func (n Number) or(other Number) Number {
	if n.Known() {
		return n
	}
	return other
}

// Process is what one process will conclude.
type Process struct {
	Source     string     `json:"source"`
	Launcher   Launcher   `json:"launcher"`
	PaddleMode PaddleMode `json:"paddle_mode,omitempty"`
	Role       Role       `json:"role"`

	// WorkerIndex is the global rank. On a server, Paddle answers with the server's index.
	WorkerIndex     Number   `json:"worker_index"`
	WorkerNum       Number   `json:"worker_num"`
	FirstWorker     bool     `json:"is_first_worker"`
	WorkerEndpoints []string `json:"worker_endpoints"`
	CurrentEndpoint string   `json:"current_endpoint,omitempty"`
	ServerIndex     Number   `json:"server_index"`
	ServerNum       int      `json:"server_num"`
	ServerEndpoints []string `json:"server_endpoints"`

	LocalRank Number `json:"local_rank"`
	LocalSize Number `json:"local_size"`
	Node      Number `json:"node"`
	NodeNum   Number `json:"node_num"`
	Host      string `json:"host,omitempty"`
	Master    string `json:"master,omitempty"`
	// Device is the entry of CUDA_VISIBLE_DEVICES that the process will use, or
	// with no mask its device number. It is empty when that cannot be told.
	Device string `json:"device,omitempty"`

	names      variableNames
	masterHost string
	masterPort Number
	// deviceIsChosen says that a variable, not only the local rank, picks Device.
	deviceIsChosen bool
	masked         bool              // CUDA_VISIBLE_DEVICES is set
	visible        []string          // the devices that it shows
	sharesGPUs     bool              // NCCL is told to allow several ranks on one GPU
	batchScript    bool              // it is in a Slurm allocation, but no task of srun
	network        map[string]string // those of networkNames that are set

	// These describe an Agent, whose NodeNum is the least that an elastic job needs.
	maxNodes, declaredWorld Number
	rendezvousID            string
}

// variableNames are the variables from which a process took its conclusions.
type variableNames struct {
	rank, world, localRank, localSize, nodes, device string
	master, port, workers, servers                   string
}

// LauncherName names the launcher, with Paddle's mode.
func (p *Process) LauncherName() string {
	return strings.TrimSpace(string(p.Launcher) + " " + string(p.PaddleMode))
}

// DrivesSeveralGPUs reports whether the launcher starts one process for all of a pod's
// GPUs. Its count of processes then says nothing about the size of a layout.
func (p *Process) DrivesSeveralGPUs() bool { return p.Launcher == JAX || p.Launcher == TensorFlow }

// Machine names the process's machine, or is empty if nothing tells which it is.
func (p *Process) Machine() string {
	switch {
	case p.Host != "":
		return p.Host
	case p.Node.Known():
		return "node " + p.Node.String()
	case p.Role == Agent:
	case p.LocalSize.Known() && p.LocalSize == p.WorkerNum, !p.LocalSize.Known() && isLoopback(p.masterHost):
		return "node 0"
	}
	return ""
}

// Options settle what the environment leaves open. The zero value detects all.
type Options struct {
	Launcher   Launcher
	PaddleMode PaddleMode // implies Paddle
	// Partial says that the dumps are of only some of the job's processes.
	Partial bool
	// Prologue says that the job may not have been started yet, so that it is no
	// mistake to find no launcher, or a batch script that has not called srun.
	Prologue bool
	// World is the size of the job if the caller knows it, and otherwise 0. It tells
	// a task that is the node's only rank from one that will start several.
	World int
	// Hardware describes the machine of every dump. It is nil if that is not known.
	Hardware *Hardware
}

// Job is the conclusions of a job's processes, in the order of their dumps.
type Job struct {
	Processes []*Process
	Findings  finding.List
}

// Read examines each dump and, given several, compares them as one job's.
func Read(dumps []envdump.Dump, options Options) *Job {
	job := &Job{}
	type key struct {
		code              finding.Code
		variable, message string
	}
	seen := map[key]int{}
	for _, dump := range dumps {
		r := newReader(dump, options)
		r.conclude()
		job.Processes = append(job.Processes, r.Process)
		for _, f := range r.findings {
			k := key{f.Code, f.Variable, f.Message}
			if _, repeated := seen[k]; !repeated {
				seen[k] = len(job.Findings)
				job.Findings = append(job.Findings, f)
			}
			job.Findings[seen[k]].Sources = append(job.Findings[seen[k]].Sources, dump.Source)
		}
	}
	job.dropInheritedHost()
	job.checkLoopback()
	if len(dumps) > 1 {
		job.compare(options.Partial)
	}
	return job
}

// WorldVariable names the variable that gave WorkerNum, if one did.
func (p *Process) WorldVariable() string { return p.names.world }
