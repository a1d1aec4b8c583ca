package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
)

func TestStatusesAndMessages(t *testing.T) {
	for _, c := range []struct {
		args   []string
		err    error
		status int
		output string
	}{
		{nil, nil, 0, ""},
		{[]string{"--version"}, nil, 0, "tool " + exit.Version + "\n"},
		{[]string{"--nope"}, nil, 2, "tool: unknown flag: --nope\nRun 'tool --help' for usage.\n"},
		{nil, document.Errorf("f", 3, "bad"), 2, "tool: f:3: bad\n"},
		{nil, errors.New("no driver"), 3, "tool: no driver\n"},
		{nil, exit.Silently(exit.No), 1, ""},
	} {
		var output strings.Builder
		root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error { return c.err }}
		root.SetOut(&output)
		root.SetErr(&output)
		if status := Run(root, c.args); status != c.status || output.String() != c.output {
			t.Errorf("%v, %v: status %d, output %q", c.args, c.err, status, output.String())
		}
	}
}
