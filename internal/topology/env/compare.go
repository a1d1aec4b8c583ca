package env

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// compare finds the mistakes that no single process can see.
func (j *Job) compare(partial bool) {
	first := j.Processes[0]
	if !j.agree(finding.Error, finding.LauncherMismatch, cmp.Or(first.names.rank, first.names.world), "the launcher", "Start every process in the same way.", (*Process).LauncherName) {
		return
	}
	j.compareMasters()
	j.compareNetwork()
	switch agents := j.where(func(p *Process) bool { return p.Role == Agent }); len(agents) {
	case 0:
		j.compareRanks(partial)
	case len(j.Processes):
		j.compareAgents(partial)
	default:
		j.report(finding.Warning, agents, finding.LauncherMismatch, first.names.world, "Take all the dumps before the launcher starts, or all in its ranks.",
			"some dumps are of ranks, and others of nodes that have yet to start theirs, so their ranks are not compared")
	}
}

func (j *Job) compareRanks(partial bool) {
	first := j.Processes[0]
	sameWorld := j.agree(finding.Error, finding.WorldMismatch, first.names.world, "the world size ("+first.names.world+")",
		"Give every node the same number of nodes and of processes.", func(p *Process) string { return known(p.WorkerNum) })
	j.compareLists(first.names.workers, func(p *Process) []string { return p.WorkerEndpoints })
	j.compareLists(first.names.servers, func(p *Process) []string { return p.ServerEndpoints })
	j.checkDuplicateRanks()
	if sameWorld && !partial && slices.ContainsFunc(j.Processes, func(p *Process) bool { return p.WorkerIndex.Known() }) {
		j.checkMissing(Worker, "rank", func(p *Process) Number { return p.WorkerNum })
		j.checkMissing(Server, "server", func(p *Process) Number { return Number(p.ServerNum) })
	}
	j.checkLocalRanks()
	j.checkSharing()
	j.downgradeIfRanksHaveOwnGPUs()
}

// compareMasters takes two names, or two addresses, for two hosts. It resolves no
// name, so a name and an address may be one host, as may a name with and without its domain.
func (j *Job) compareMasters() {
	const remedy = "Give every process the same address of rank 0's host."
	names, isFirst := j.Processes[0].names, j.onFirstNode()
	host := func(p *Process) string {
		if isLoopback(p.masterHost) && isFirst(p) {
			return ""
		}
		if isAddress(p.masterHost) {
			return sameHost(p.masterHost)
		}
		short, _, _ := strings.Cut(sameHost(p.masterHost), ".")
		return short
	}
	switch hosts := groupBy(j.Processes, host); {
	case len(hosts) != 2 || isAddress(hosts[0].key) == isAddress(hosts[1].key):
		j.agree(finding.Error, finding.MasterMismatch, names.master, names.master, remedy, host)
	case names.master != paddleMaster: // A PaddleJob's first pod has its own address, and the others its name.
		j.agree(finding.Warning, finding.MasterMismatch, names.master, names.master, remedy, host)
	}
	j.agree(finding.Error, finding.MasterMismatch, names.port, names.port, "Choose the port once, before the processes start.",
		func(p *Process) string { return known(p.masterPort) })
}

func (j *Job) where(wanted func(*Process) bool) []*Process {
	return slices.DeleteFunc(slices.Clone(j.Processes), func(p *Process) bool { return !wanted(p) })
}

func known(n Number) string {
	if !n.Known() {
		return ""
	}
	return n.String()
}

// bucket holds the processes that share a key.
type bucket struct {
	key       string
	processes []*Process
}

// groupBy groups processes by key, in order of first appearance. A process with an empty key is left out.
func groupBy(processes []*Process, key func(*Process) string) []bucket {
	var all []bucket
	place := map[string]int{}
	for _, p := range processes {
		k := key(p)
		if k == "" {
			continue
		}
		if _, seen := place[k]; !seen {
			place[k] = len(all)
			all = append(all, bucket{key: k})
		}
		all[place[k]].processes = append(all[place[k]].processes, p)
	}
	return all
}

func sources(processes []*Process) []string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = p.Source
	}
	return names
}

func (j *Job) fail(about []*Process, code finding.Code, variable, remedy, format string, args ...any) {
	j.report(finding.Error, about, code, variable, remedy, format, args...)
}

func (j *Job) report(severity finding.Severity, about []*Process, code finding.Code, variable, remedy, format string, args ...any) {
	f := newFinding(severity, code, variable, remedy, format, args...)
	f.Sources = sources(about)
	j.Findings = append(j.Findings, f)
}

// agree reports whether all the processes that have a value have the same one.
func (j *Job) agree(severity finding.Severity, code finding.Code, variable, subject, remedy string, value func(*Process) string) bool {
	all := groupBy(j.Processes, value)
	if len(all) < 2 {
		return true
	}
	var views []string
	var examples []*Process
	for _, c := range all {
		view := c.key + " in " + c.processes[0].Source
		if others := len(c.processes) - 1; others > 0 {
			view += " and " + phrase.Plural(others, "other")
		}
		views, examples = append(views, view), append(examples, c.processes[0])
	}
	j.report(severity, examples, code, variable, remedy, "the processes disagree on %s: %s", subject, phrase.List(views))
	return false
}

func (j *Job) compareLists(name string, list func(*Process) []string) {
	var model *Process
	for _, p := range j.Processes {
		switch {
		case len(list(p)) == 0:
		case model == nil:
			model = p
		case !slices.Equal(list(p), list(model)):
			entry := 0
			for entry < min(len(list(p)), len(list(model))) && list(p)[entry] == list(model)[entry] {
				entry++
			}
			j.fail([]*Process{model, p}, finding.EndpointsMismatch, name, "Give every process the same list, in the same order.",
				"%s differs between %s and %s, from entry %d on", name, model.Source, p.Source, entry)
			return
		}
	}
}

func (j *Job) checkDuplicateRanks() {
	for _, c := range groupBy(j.Processes, func(p *Process) string {
		if !p.WorkerIndex.Known() {
			return ""
		}
		if p.Role == Server {
			return "server " + p.ServerIndex.String()
		}
		return "rank " + p.WorkerIndex.String()
	}) {
		if name := c.processes[0].names.rank; len(c.processes) > 1 {
			j.fail(c.processes, finding.DuplicateRank, name, "Give each node its own node rank, and start each process from one launcher only.",
				"%d processes take themselves for %s%s", len(c.processes), c.key, from(name))
		}
	}
}

func from(variable string) string {
	if variable == "" {
		return ""
	}
	return " (" + variable + ")"
}

// checkMissing lists the gaps among a role's indices. It never walks the
// declared count, which may be absurd.
func (j *Job) checkMissing(role Role, noun string, count func(*Process) Number) {
	var model *Process
	var present []int
	for _, p := range j.Processes {
		if p.Role == role && count(p).Known() {
			if model = p; p.WorkerIndex >= 0 && p.WorkerIndex < count(p) {
				present = append(present, int(p.WorkerIndex))
			}
		}
	}
	if model == nil {
		return
	}
	total := int(count(model))
	slices.Sort(present)
	present = slices.Compact(present)
	var gaps []string
	next := 0
	for _, index := range append(present, total) {
		if index == next+1 {
			gaps = append(gaps, fmt.Sprint(next))
		} else if index > next {
			gaps = append(gaps, fmt.Sprintf("%d-%d", next, index-1))
		}
		next = index + 1
	}
	if len(gaps) > 0 {
		j.fail(nil, finding.MissingRank, model.names.rank, "Start a process for each; or pass --partial if these dumps are only some of the job's.",
			"no process is %s %s of %d%s, so the others will wait for ever", noun, phrase.List(gaps), total, from(model.names.rank))
	}
}
