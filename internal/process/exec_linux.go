package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Replace turns this process into the command, and returns only on failure.
func Replace(args []string) error {
	env := os.Environ()
	err := run(Command{Args: args, Env: env}, func(path string, args []string) error { return syscall.Exec(path, args, env) })
	return &StartError{Program: args[0], Err: err}
}

// run finds the program and executes it as execvp does: a script with no #! line goes to sh.
func run(command Command, execute func(path string, args []string) error) error {
	if command.Dir != "" {
		if _, err := os.Stat(command.Dir); err != nil {
			return fmt.Errorf("working folder: %w", err)
		}
	}
	path, err := find(command)
	if err != nil {
		return err
	}
	if err = execute(path, command.Args); errors.Is(err, syscall.ENOEXEC) {
		return execute("/bin/sh", append([]string{"sh", path}, command.Args[1:]...))
	}
	return err
}

func find(command Command) (string, error) {
	name := command.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	search, set := Getenv(command.Env, "PATH")
	if !set {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	failure := syscall.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		path := cmp.Or(folder, ".") + "/" + name
		fromHere := path
		if !filepath.IsAbs(path) {
			fromHere = filepath.Join(command.Dir, path)
		}
		if info, err := os.Stat(fromHere); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(fromHere, unix.X_OK) == nil {
			return path, nil
		}
		failure = syscall.EACCES
	}
	return "", failure
}

// VariableKey returns a form of an environment variable's name that is the same for all its
// spellings. On Linux a name has only one.
func VariableKey(name string) string { return name }

// Shell returns the arguments that run one line in the platform's shell.
func Shell(line string) []string { return []string{"sh", "-c", line} }
