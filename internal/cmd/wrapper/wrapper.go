package wrapper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// wrapper is one wrapped command.
type wrapper struct {
	flags  *flags
	bazel  bazelTest
	nested bool // inside a test that gpuci runs
	name   string
	gate   gateVisit
}

func (w *wrapper) wrap() process.Status {
	command := strings.Join(w.flags.command, " ")
	w.flags.command[0], w.flags.rules = runfile(w.flags.command[0]), runfile(w.flags.rules)
	if off, err := execute.Disabled(); err != nil {
		return w.fail(err)
	} else if off {
		return w.fail(process.Replace(w.flags.command))
	}
	if !w.nested { // Otherwise it is the outer test's name.
		w.name = os.Getenv("GPUCI_NAME")
	}
	w.name = cmp.Or(w.flags.name, w.name, w.bazel.target, command)
	w.gate = visitGate(w.bazel.target)
	host, test, err := w.prepare()
	if err != nil {
		return w.fail(err)
	}
	test.Signals = process.Relay()
	result, err := host.Run(context.Background(), test)
	w.gate.leave(result.Last())
	w.save(result.Records)
	if errors.Is(err, gpu.ErrLost) && test.Need.GPUs != 1 {
		if working, _ := host.UsableCards(); len(working) > 0 && len(working) < cmp.Or(test.Need.GPUs, math.MaxInt) {
			err = fmt.Errorf("%w; to run it on the %s left, give --fewer-gpus or set GPUCI_FEWER_GPUS=1", err, phrase.Plural(len(working), "card"))
		}
	}
	if err != nil {
		return w.fail(err)
	}
	for _, fault := range host.Faults() {
		w.warn("a card of this machine has failed: " + fault.Error())
	}
	last := result.Last()
	if reason := w.bazel.starved(last); reason != "" {
		w.fail(errors.New(reason))
	}
	if n := len(result.Records); n > 1 && result.Records[n-2].MachineFault == "" && !last.Interrupted {
		verdict := "failed alone too, so sharing is not the cause"
		if last.Passed {
			verdict = "passed alone; merge this run's records into the profile to mend the budgets"
		}
		w.warn(verdict)
	}
	return result.Status
}

func (w *wrapper) prepare() (*execute.Host, execute.Test, error) {
	test := execute.Test{
		Name:    w.name,
		Command: process.Command{Args: w.flags.command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, StandIn: true},
		Notify:  w.report,
	}
	options, err := w.flags.options()
	if err != nil {
		return nil, test, err
	}
	if w.gate.place(&test) {
		return execute.Open(options), test, nil
	}
	if test.Need, err = w.need(); err != nil {
		return nil, test, err
	}
	options.Deadline = w.bazel.deadline(test.Need.Seconds)
	host := execute.Open(options)
	if ids := ctestAllocation(); len(ids) > 0 && !w.nested && test.Need.Group != record.CPU {
		job, err := host.CardsByPosition()
		if err != nil {
			return nil, test, err
		}
		if test.Cards, err = allocatedCards(ids, job, test.Need.GPUs); err != nil {
			return nil, test, err
		}
		test.Need.GPUs = max(test.Need.GPUs, len(ids))
	}
	return host, test, nil
}

func (w *wrapper) need() (execute.Need, error) {
	var rule *rules.Rule
	if w.flags.rules != "" {
		found, ok, err := rules.LoadOne(w.flags.rules, w.name)
		if err != nil {
			return execute.Need{}, err
		}
		if ok {
			rule = new(found.ForShard(w.bazel.shard, w.bazel.shards))
		}
	}
	// Under Bazel the variables hold the rule of the whole test, and of each of its shards.
	env := needFromEnv()
	var shards []rules.Rule
	if err := execute.ParseSetting(shardsVariable, os.Getenv(shardsVariable), rules.ParseShards, &shards); err != nil {
		return execute.Need{}, err
	}
	if w.bazel.shard >= 1 && w.bazel.shard <= len(shards) && len(shards) == w.bazel.shards {
		rule, env = &shards[w.bazel.shard-1], needText{seconds: env.seconds}
	}
	if learnt := w.gate.rule(&w.bazel); learnt != nil {
		rule, env = learnt, needText{}
	} else if rule == nil && w.gate.folder == "" && w.flags.need == (needText{}) {
		if miss := w.bazel.missedRule(w.flags.rules != "" && env == needText{}); miss != "" {
			w.warn(miss)
		}
	}
	return resolveNeed(rule, env, w.flags.need)
}

func (w *wrapper) report(event execute.Event) {
	switch event.Kind {
	case execute.Started:
	case execute.Waiting:
		w.say(event.Message)
	case execute.Retrying:
		w.bazel.forgetVerdict()
		w.warn(event.Message)
	case execute.Warning:
		w.warn(event.Message)
	}
}

// save never changes the verdict: a lost measurement only makes the profile older.
func (w *wrapper) save(records []*record.Record) {
	folder := w.flags.records
	if folder == "" && !w.nested {
		folder = cmp.Or(os.Getenv("GPUCI_RECORD_DIR"), w.bazel.outputs)
	}
	if folder == "" {
		return
	}
	for _, rec := range records {
		rec.Shard, rec.Shards, rec.Run = w.bazel.shard, w.bazel.shards, w.bazel.run
		rec.Filtered = os.Getenv("TESTBRIDGE_TEST_ONLY") != "" || os.Getenv("GTEST_FILTER") != ""
		if err := rec.Write(folder); err != nil {
			w.warn("its measurement is lost: " + err.Error())
		}
	}
}

// fail reports an error and returns the status that stands for it.
func (w *wrapper) fail(err error) process.Status {
	if caught, ok := errors.AsType[*execute.SignalError](err); ok {
		time.AfterFunc(time.Second, func() { process.Raise(caught.Signal) }) // Nobody may be reading standard error.
		w.say(err.Error())
		return process.Killed(caught.Signal)
	}
	if start, ok := errors.AsType[*process.StartError](err); ok {
		w.say(err.Error())
		if errors.Is(start, fs.ErrNotExist) {
			return process.Status{Code: exit.NotFound}
		}
		return process.Status{Code: exit.CannotExecute}
	}
	message := err.Error()
	if errors.Is(err, ledger.ErrWaitTooLong) && w.bazel.timeout > 0 && time.Since(w.bazel.start) >= w.bazel.timeout/2 {
		message += fmt.Sprintf("; waiting longer would use up Bazel's timeout of %v", w.bazel.timeout)
	}
	w.say(message)
	appendTo(w.bazel.failure, "gpuci\n"+strings.ReplaceAll(message, "\n", "; ")+"\n") // A component, then a reason.
	return process.Status{Code: exit.Wrapper}
}

// warn also writes to the file that Bazel gives a test for its warnings.
func (w *wrapper) warn(message string) {
	appendTo(w.bazel.warnings, "gpuci: "+message+"\n")
	w.say(message)
}

func (w *wrapper) say(message string) {
	if w.name != "" {
		message = phrase.Printable(w.name) + ": " + message
	}
	fmt.Fprintln(os.Stderr, "gpuci-wrapper:", message)
}
