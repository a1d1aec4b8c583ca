package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/env"
)

// shownProcesses is how many processes the text lists.
const shownProcesses = 64

// Env shows what each process concludes, and the findings.
func (s Style) Env(w io.Writer, job *env.Job) error {
	var out bytes.Buffer
	if len(job.Processes) == 1 {
		writeTable(&out, processRows(job.Processes[0]))
	} else {
		writeProcessTable(&out, job.Processes)
	}
	s.writeFindings(&out, job.Findings, len(job.Processes) > 1)
	_, err := out.WriteTo(w)
	return err
}

// EnvJSON writes every process, with the first one's fields at the top level too.
func EnvJSON(w io.Writer, job *env.Job) error {
	first, err := json.Marshal(job.Processes[0])
	if err != nil {
		return err
	}
	var own map[string]json.RawMessage
	if err := json.Unmarshal(first, &own); err != nil {
		return err
	}
	fields := object{"processes": job.Processes}
	for key, value := range own {
		fields[key] = value
	}
	return findingsJSON(w, fields, job.Findings)
}

func processRows(p *env.Process) [][]string {
	worker, server := []string{"worker", place(p.WorkerIndex, p.WorkerNum)}, []string{"servers", ""}
	if p.FirstWorker {
		worker[1] += ", the first"
	}
	if p.Role == env.Server {
		worker, server = []string{"workers", p.WorkerNum.String()}, []string{"server", place(p.ServerIndex, env.Number(p.ServerNum))}
	} else if p.PaddleMode != "" {
		server[1] = strconv.Itoa(p.ServerNum)
	}
	local := []string{"local rank", place(p.LocalRank, p.LocalSize)}
	if p.Role == env.Agent {
		worker, local = []string{"ranks in the job", place(p.WorkerNum, env.Unknown)}, []string{"ranks on this node", place(p.LocalSize, env.Unknown)}
	}
	return slices.DeleteFunc([][]string{
		{"launcher", p.LauncherName()},
		{"role", string(p.Role)},
		worker,
		{"worker endpoints", phrase.List(p.WorkerEndpoints)},
		server,
		{"server endpoints", phrase.List(p.ServerEndpoints)},
		{"own endpoint", p.CurrentEndpoint},
		{"master", p.Master},
		local,
		{"node", place(p.Node, p.NodeNum)},
		{"host", p.Host},
		{"device", p.Device},
	}, func(row []string) bool { return row[1] == "" })
}

func writeProcessTable(out *bytes.Buffer, processes []*env.Process) {
	rows := [][]string{{"SOURCE", "LAUNCHER", "ROLE", "INDEX", "LOCAL RANK", "NODE", "HOST", "DEVICE", "ADDRESS"}}
	for _, p := range processes[:min(len(processes), shownProcesses)] {
		index := place(p.WorkerIndex, p.WorkerNum)
		if p.Role == env.Server {
			index = place(p.ServerIndex, env.Number(p.ServerNum))
		}
		row := []string{p.Source, p.LauncherName(), string(p.Role), index,
			place(p.LocalRank, p.LocalSize), place(p.Node, p.NodeNum), p.Host, p.Device, cmp.Or(p.CurrentEndpoint, p.Master)}
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
		rows = append(rows, row)
	}
	writeTable(out, rows)
	if more := len(processes) - shownProcesses; more > 0 {
		fmt.Fprintf(out, "(--json lists %d more)\n", more)
	}
}

// place writes "3 of 8", or as much of it as is known.
func place(index, count env.Number) string {
	switch {
	case count.Known():
		return index.String() + " of " + count.String()
	case index.Known():
		return index.String()
	}
	return ""
}
