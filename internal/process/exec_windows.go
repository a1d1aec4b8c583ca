package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// VariableKey returns a form of an environment variable's name that is the same for all its
// spellings. Windows ignores their case.
func VariableKey(name string) string { return strings.ToUpper(name) }

// shellOptions make cmd.exe skip the user's AutoRun commands, and take what is between the outermost
// quotes as it stands.
var shellOptions = []string{"/d", "/s", "/c"}

// Shell returns the arguments that run one line in the platform's shell.
func Shell(line string) []string {
	system, _ := windows.GetSystemDirectory()
	return slices.Concat([]string{filepath.Join(system, "cmd.exe")}, shellOptions, []string{line})
}

// Replace runs the command in this process's stead and exits with its code, since Windows cannot turn
// one process into another. If this process is killed, so are the command and its descendants. It
// returns only on failure.
func Replace(args []string) error {
	Relay() // The command gets Ctrl-C itself, and decides when both end.
	job := ownJob()
	_, process, err := create(Command{Args: args, Env: os.Environ()}, [3]*os.File{os.Stdin, os.Stdout, os.Stderr}, 0)
	if err == nil {
		status := awaitProcess(process)
		// A server that the command has left, as Bazel does, lives on.
		_ = setLimits(job, windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
		os.Exit(status.Code)
	}
	return &StartError{Program: args[0], Err: err}
}

// create finds the program and starts it.
func create(command Command, files [3]*os.File, flags uint32) (pid int, process windows.Handle, err error) {
	if command.Dir != "" {
		if _, err := os.Stat(command.Dir); err != nil {
			return 0, 0, fmt.Errorf("working folder: %w", err)
		}
	}
	path, err := find(command)
	if err != nil {
		return 0, 0, err
	}
	path, line, err := commandLine(path, command.Args[1:])
	if err != nil {
		return 0, 0, err
	}
	// Sockets and random numbers do not work in a process without SYSTEMROOT.
	root, _ := windows.GetSystemWindowsDirectory()
	pid, handle, err := syscall.StartProcess(path, command.Args, &syscall.ProcAttr{
		Dir:   command.Dir,
		Env:   LastSettings(append([]string{"SYSTEMROOT=" + root}, command.Env...)),
		Files: []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()},
		Sys:   &syscall.SysProcAttr{CmdLine: line, CreationFlags: flags},
	})
	return pid, windows.Handle(handle), err
}

// find returns the program's absolute path. Its name may lack the extension.
func find(command Command) (string, error) {
	name, folders := command.Args[0], []string{""}
	if !strings.ContainsAny(name, `:\/`) {
		search, _ := Getenv(command.Env, "PATH")
		system, _ := windows.GetSystemDirectory()
		// Windows users expect the working folder to be searched. It comes last, so that it hides nothing.
		folders = append(filepath.SplitList(search), system, ".")
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if filepath.VolumeName(path) == "" && !strings.HasPrefix(path, `\`) {
			path = filepath.Join(cmp.Or(command.Dir, "."), path)
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", windows.ERROR_FILE_NOT_FOUND
}

// commandLine returns the program to start, and the one string of arguments that a Windows process gets.
// Most programs split it as the C library does, but cmd.exe, which also runs batch files, has rules of its own.
func commandLine(path string, args []string) (program, line string, err error) {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".bat" || extension == ".cmd" {
		words := append([]string{path}, args...)
		for i, word := range words {
			if strings.ContainsAny(word, "\r\n") {
				return "", "", errors.New("a batch file cannot be given a line break in an argument")
			}
			if word == "" || strings.ContainsAny(word, " \t\"&|<>^(),;=%") {
				words[i] = `"` + batchEscapes.Replace(word) + `"`
			}
		}
		shell := Shell(strings.Join(words, " "))
		path, args = shell[0], shell[1:]
	}
	if last := len(args) - 1; strings.EqualFold(filepath.Base(path), "cmd.exe") && last >= 0 && slices.Equal(args[:last], shellOptions) {
		return path, windows.ComposeCommandLine(append([]string{path}, shellOptions...)) + ` "` + args[last] + `"`, nil
	}
	return path, windows.ComposeCommandLine(append([]string{path}, args...)), nil
}

// batchEscapes follow each percent sign with an empty expansion, so that no two enclose a variable's name.
var batchEscapes = strings.NewReplacer(`"`, `""`, "%", "%%cd:~,%")
