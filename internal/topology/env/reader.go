package env

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// reader draws one process's conclusions, and collects the findings on the way.
type reader struct {
	*Process
	vars     map[string]string
	options  Options
	findings finding.List
}

func newReader(dump envdump.Dump, options Options) *reader {
	return &reader{vars: dump.Vars, options: options, Process: &Process{
		Source: dump.Source, Role: Worker, WorkerEndpoints: []string{}, ServerEndpoints: []string{},
		WorkerIndex: Unknown, WorkerNum: Unknown, ServerIndex: Unknown,
		LocalRank: Unknown, LocalSize: Unknown, Node: Unknown, NodeNum: Unknown, masterPort: Unknown,
	}}
}

func (r *reader) conclude(options Options) {
	r.checkSpelling()
	switch r.Launcher = r.detect(options); r.Launcher {
	case Paddle:
		r.paddle(options.PaddleMode)
	case Torchrun:
		r.torchrun()
	case Slurm:
		r.slurm()
	case OpenMPI:
		r.openMPI()
	default:
		r.names.rank, r.names.world = "RANK", "WORLD_SIZE"
		r.WorkerIndex, r.WorkerNum, r.LocalRank, r.LocalSize, r.Node, r.NodeNum = 0, 1, 0, 1, 0, 1
		if options.Prologue {
			break
		}
		r.warn(finding.SingleProcess, "RANK", "Start it with torchrun, paddle.distributed.launch, srun or mpirun.",
			"no launcher's variables are set, so this process takes itself for the whole job")
	}
	r.FirstWorker = r.Role == Worker && r.WorkerIndex == 0
	if r.Launcher != None && r.PaddleMode != ParameterServer {
		r.chooseDevice()
	}
}

// detect picks the innermost launcher: Paddle's and torchrun run under mpirun
// or srun, and mpirun within a Slurm allocation.
func (r *reader) detect(options Options) Launcher {
	switch {
	case options.Launcher != "":
		return options.Launcher
	case options.PaddleMode != "", r.has(trainerEndpoints, serverList):
		return Paddle
	case r.has("RANK"):
		return Torchrun
	case r.has(trainerID):
		return Paddle
	case r.has("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"):
		return OpenMPI
	case r.has("SLURM_PROCID"):
		return Slurm
	case r.has(trainersNum, currentEndpoint, trainingRole):
		return Paddle
	case r.has("WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK"), r.has("LOCAL_RANK") && r.vars["LOCAL_RANK"] != "-1":
		return Torchrun
	}
	return None
}

// has reports whether any of the variables is set, even to nothing.
func (r *reader) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, set := r.vars[name]
		return set
	})
}

// first returns the first of the variables that is set, or else the first of all.
func (r *reader) first(names ...string) string {
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return r.has(name) }))]
}

func (r *reader) fail(code finding.Code, variable, remedy, format string, args ...any) {
	r.findings = append(r.findings, newFinding(finding.Error, code, variable, remedy, format, args...))
}

func (r *reader) warn(code finding.Code, variable, remedy, format string, args ...any) {
	r.findings = append(r.findings, newFinding(finding.Warning, code, variable, remedy, format, args...))
}

func newFinding(severity finding.Severity, code finding.Code, variable, remedy, format string, args ...any) finding.Finding {
	return finding.Finding{Severity: severity, Code: code, Variable: variable, Remedy: remedy, Message: fmt.Sprintf(format, args...)}
}

// require reports a variable that is not set, and says whether it is.
func (r *reader) require(name, meaning string) bool {
	if !r.has(name) {
		r.fail(finding.MissingVariable, name, fmt.Sprintf("Set %s to %s.", name, meaning), "%s is not set, and the process cannot start without it", name)
	}
	return r.has(name)
}

// number reads a whole number. It is Unknown if the variable is unset or bad.
func (r *reader) number(name string) Number {
	if !r.has(name) {
		return Unknown
	}
	n, err := strconv.ParseInt(strings.TrimSpace(r.vars[name]), 10, 32)
	if err != nil {
		r.fail(finding.BadValue, name, "Set it to a whole number; an empty or literal $VALUE means that a script did not expand it.",
			"%s is %.40q, which is not a whole number", name, r.vars[name])
		return Unknown
	}
	return Number(n)
}

// count reads a number of processes or nodes.
func (r *reader) count(name string) Number {
	n := r.number(name)
	if n.Known() && n < 1 {
		r.fail(finding.BadValue, name, "Set it to 1 or more.", "%s is %d, but a job has at least one process", name, n)
		return Unknown
	}
	return n
}

// inRange checks an index against a count, of which the source is countName.
func (r *reader) inRange(name string, index Number, countName string, count Number) bool {
	switch {
	case !index.Known():
		return false
	case index < 0:
		r.fail(finding.IndexOutOfRange, name, "Number the processes from 0.", "%s is %d, but indices start at 0", name, index)
		return false
	case count.Known() && index >= count:
		r.fail(finding.IndexOutOfRange, name, fmt.Sprintf("Number the processes from 0, or correct %s.", countName),
			"%s is %d, but %s gives a count of %d, so the last index is %d", name, index, countName, count, count-1)
		return false
	}
	return true
}
