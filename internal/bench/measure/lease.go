package measure

import (
	"context"
	"errors"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/execute"
)

// reserve waits until no test is on the cards, and keeps tests off them until release.
func (r *run) reserve(ctx context.Context) (release func(), err error) {
	options, optionsErr := execute.OptionsFromEnv()
	disabled, disabledErr := execute.Disabled()
	if err := errors.Join(optionsErr, disabledErr); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	var uuids []string
	for _, c := range r.cards {
		uuids = append(uuids, c.result.UUID)
	}
	if disabled || len(uuids) == 0 {
		return func() {}, nil
	}
	return execute.Open(options).Reserve(ctx, "gpuci-bench", uuids, func(event execute.Event) { r.progress.say("%s", event.Message) })
}
