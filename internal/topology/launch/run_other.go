//go:build !linux

package launch

import (
	"context"
	"errors"
)

// Run needs Linux, where a command's descendants can be found and stopped.
func Run(context.Context, Job) error {
	return errors.New("launch runs only on Linux")
}
