package runner

import (
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// selection is the part of a suite that a run takes.
type selection struct {
	tests   []suite.Test
	indices []int // Of each in the whole suite.
}

func wholeSuite(tests []suite.Test) selection {
	all := selection{tests: tests, indices: make([]int, len(tests))}
	for i := range all.indices {
		all.indices[i] = i
	}
	return all
}

// narrow keeps part of the tests, which are in their order.
func (s *selection) narrow(part []suite.Test) {
	indices, at := make([]int, len(part)), 0
	for i := range part {
		for s.tests[at].Name != part[i].Name {
			at++
		}
		indices[i] = s.indices[at]
	}
	s.tests, s.indices = part, indices
}

// Select recalls the tests, and returns those that --shard and then --rerun-failed leave. Run does
// this itself, unless the suite says that it is Selected.
func (e *Engine) Select(tests []suite.Test) ([]suite.Test, error) {
	s := e.session
	e.Recall(tests)
	if s.Shard.Count > 0 {
		if tests, e.shard = s.Shard.of(tests, e.commonRules(), s.Options.UnmeasuredGPUs); len(tests) == 0 {
			return nil, exit.Usagef("--shard %s: no tests were selected: the suite is too small for so many shards", &s.Shard)
		}
	}
	if !s.RerunFailed {
		return tests, nil
	}
	failed := suite.Select(tests, func(test *suite.Test) bool { return e.Known(test.Name).Failed })
	if len(failed) == 0 {
		s.note("No test failed in its latest run, so --rerun-failed runs them all.")
		return tests, nil
	}
	s.note("--rerun-failed takes %d of %s.", len(failed), phrase.Plural(len(tests), "test"))
	e.shard = nil
	return failed, nil
}
