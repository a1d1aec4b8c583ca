package profiler

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// SuiteSource measures the tests of CTest, pytest or a command file, with the runner's engine, so
// that fixtures, dependencies and verdicts mean what they mean in an ordinary run.
type SuiteSource struct {
	Suite *suite.Source
	Host  *execute.Host
	// Options must have a Note, which is used while the tests are listed. Each round sets its own callbacks.
	Options runner.Options

	tests []suite.Test
}

// Tests implements Source. It leaves out disabled tests.
func (s *SuiteSource) Tests(ctx context.Context) (tests []Test, err error) {
	s.Suite.Reserve = runner.ReserveForListing(s.Host, s.Options.Note)
	if s.tests, err = s.Suite.List(ctx); err != nil {
		return nil, err
	}
	s.Options.PartialTests = s.Suite.Partial()
	for _, test := range s.tests {
		if !test.Disabled {
			tests = append(tests, Test{test.Name, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", test.Argv, test.Dir)))})
		}
	}
	return tests, nil
}

// Batches implements Source.
func (*SuiteSource) Batches() bool { return false }

// Run implements Source.
func (s *SuiteSource) Run(ctx context.Context, jobs []Job, observer Observer) error {
	asked := map[string]rules.Rule{}
	for _, job := range jobs {
		asked[job.Name] = rules.Rule{Group: rules.Exclusive, GPUs: job.Cards, Seconds: job.Seconds}
	}
	options := s.Options
	options.Started, options.Finished, options.Note = observer.Started, observer.Finished, observer.Note
	options.Known = func(name string) runner.Known {
		if rule, ok := asked[name]; ok {
			return runner.Known{Rule: rule, Measured: true}
		}
		return runner.Known{Rule: rules.Unmeasured(), Measured: true}
	}
	_, err := runner.Run(ctx, s.Host, suite.Select(s.tests, func(test *suite.Test) bool {
		_, ok := asked[test.Name]
		return ok
	}), options)
	return err
}
