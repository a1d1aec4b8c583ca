//go:build unix

package cli

import (
	"os"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/exit"
)

func TestSignalEndsACommandThatIgnoresItsContext(t *testing.T) {
	root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error {
		err := syscall.Kill(os.Getpid(), syscall.SIGTERM)
		<-t.Context().Done()
		return err
	}}
	if status := Run(root, nil); status != exit.NoAnswer {
		t.Errorf("status %d, want %d", status, exit.NoAnswer)
	}
}

func TestSignalWaitsForACommandThatCleansUp(t *testing.T) {
	root := &cobra.Command{Use: "tool", RunE: func(command *cobra.Command, _ []string) error {
		done := command.Context().Done()
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
		<-done
		return exit.Silently(exit.No)
	}}
	if status := Run(root, nil); status != exit.No {
		t.Errorf("status %d, want the command's own, %d", status, exit.No)
	}
}
