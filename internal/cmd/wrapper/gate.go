package wrapper

import (
	"os"
	"path/filepath"

	"github.com/gpuci/gpuci/internal/testrun/bazel/checkin"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// gateVisit is the wrapper's contact with the gate of `gpuci test --bazel`. The zero value is a run
// with no gate. A gate that fails never fails the test, which then goes through the ledger.
type gateVisit struct {
	folder string
	conn   *checkin.Conn // Nil if the gate did not answer.
	grant  checkin.Grant
}

func visitGate(target string) (v gateVisit) {
	if target == "" {
		return v
	}
	if v.folder = checkin.Find(os.Getenv("TEST_SRCDIR")); v.folder == "" {
		return v
	}
	conn, err := checkin.Dial(v.folder)
	if err != nil {
		return v
	}
	var grant checkin.Grant
	if conn.Ask(checkin.Hello{Test: rules.PlainLabel(target), Env: os.Environ()}, &grant) != nil {
		conn.Close()
		return v
	}
	v.conn, v.grant = conn, grant
	return v
}

// place reports whether the gate has decided how the test runs, and applies that.
func (v *gateVisit) place(test *execute.Test) bool {
	if len(v.grant.Settings) == 0 && !v.grant.CPU {
		return false
	}
	test.Need, test.Lent = execute.Need{Group: record.CPU}, v.grant.Settings
	return true
}

// rule returns what the gate has learnt of a test that it has not placed, or nil.
func (v *gateVisit) rule(b *bazelTest) *rules.Rule {
	// What a dead gate has left may be old, so a rule from the macro is better.
	if v.folder == "" || v.conn == nil && needFromEnv() != (needText{}) {
		return nil
	}
	rule, found, err := rules.LoadOne(filepath.Join(v.folder, checkin.RulesName), rules.PlainLabel(b.target))
	if err != nil || !found {
		return nil
	}
	return new(rule.ForShard(b.shard, b.shards))
}

// leave reports the test's end, and completes its record, which may be nil, with what the gate measured.
func (v *gateVisit) leave(last *record.Record) {
	if v.conn == nil {
		return
	}
	defer v.conn.Close()
	_, noXML := os.Stat(os.Getenv("XML_OUTPUT_FILE"))
	var completed *record.Record
	if v.conn.Ask(checkin.Ending{Record: last, WroteXML: noXML == nil}, &completed) == nil && completed != nil && last != nil {
		*last = *completed
	}
}
