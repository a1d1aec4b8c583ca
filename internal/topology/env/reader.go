package env

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// reader fills in a Process from its variables, and collects the findings on the way.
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
		maxNodes: Unknown, declaredWorld: Unknown,
	}}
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
	n := r.parseNumber(name)
	if r.has(name) && !n.Known() {
		r.fail(finding.BadValue, name, "Set it to a whole number; an empty or literal $VALUE means that a script did not expand it.",
			"%s is %.40q, which is not a whole number", name, r.vars[name])
	}
	return n
}

// parseNumber reads a whole number, like number, but reports nothing if the value is bad.
func (r *reader) parseNumber(name string) Number {
	n, err := strconv.ParseInt(strings.TrimSpace(r.vars[name]), 10, 32)
	if err != nil {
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

func (r *reader) ranks(rank, world string) {
	r.names.rank, r.names.world = rank, world
	r.WorkerIndex, r.WorkerNum = r.number(rank), r.count(world)
	r.inRange(rank, r.WorkerIndex, world, r.WorkerNum)
}

func (r *reader) localRanks(rank, sizeName string, size Number) {
	r.names.localRank, r.names.localSize = rank, sizeName
	r.LocalRank, r.LocalSize = r.number(rank), size
	if !r.underRay() { // Where Ray sets no mask, frameworks put the GPU's number in the local rank.
		r.inRange(rank, r.LocalRank, sizeName, size)
	}
	if !size.Known() && r.WorkerNum.Known() && r.LocalRank >= r.WorkerNum && !r.underRay() {
		r.warn(finding.IndexOutOfRange, rank, "Number each node's processes from 0, unless the program reads this as a device number.",
			"%s is %d, but %s is only %d", rank, r.LocalRank, r.names.world, r.WorkerNum)
	}
	if r.Launcher != Slurm && r.WorkerNum.Known() && size > r.WorkerNum {
		r.fail(finding.CountMismatch, sizeName, "Set "+r.names.world+" to the number of processes on all nodes, not to the number of nodes.",
			"%s is %d, but %s is only %d", sizeName, size, r.names.world, r.WorkerNum)
	}
}

func (r *reader) nodes(index, count string) {
	r.Node, r.NodeNum = r.number(index), r.count(count)
	r.inRange(index, r.Node, count, r.NodeNum)
}

// hostName prefers Slurm's name, because srun hands every task the HOSTNAME of
// the shell that submitted the job.
func (r *reader) hostName() string {
	if r.inSlurmStep() {
		return strings.TrimSpace(r.vars["SLURMD_NODENAME"])
	}
	return strings.TrimSpace(cmp.Or(r.vars["HOSTNAME"], r.vars["HOST"]))
}
