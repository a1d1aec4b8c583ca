package gate

import (
	"context"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// failsFast reports whether Bazel stops at the first test that fails.
func (s *session) failsFast() bool { return s.Survey.Options.Off("test_keep_going") }

// resume follows a main command that ended with err. Where Bazel has stopped at a failure, that is confirmed
// at once, and if it was due to sharing, Bazel goes on with the tests that are left. It returns the error
// of the last command.
func (s *session) resume(ctx context.Context, flags, patterns []string, err error) error {
	for s.failsFast() && s.failuresTaken && !s.failuresLeft && s.passedAlone(ctx) {
		s.Notice("Bazel stopped at a test that has since passed alone. Going on with the rest.")
		rest := slices.Clone(patterns)
		for label, t := range s.gate.tests {
			if isClosed(t.ended) {
				rest = append(rest, "-"+bazel.Patterns([]string{label})[0])
			}
		}
		s.failuresTaken = false
		if err = s.executeAgain(ctx, flags, rest, s.report); bazel.StatusOf(err) == bazel.NoTests {
			return nil
		}
	}
	return err
}

// passedAlone has the engine confirm the failures so far, and reports whether none of them stands.
func (s *session) passedAlone(ctx context.Context) bool {
	confirmed := make(chan struct{})
	s.gate.feed.update(func() { s.gate.feed.pending = append(s.gate.feed.pending, runner.Arrival{Confirmed: confirmed}) })
	select {
	case <-confirmed:
		return ctx.Err() == nil && !s.failureStands.Load()
	case <-ctx.Done():
		return false
	}
}
