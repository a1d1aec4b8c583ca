package testenv

import (
	"os"
	"os/exec"
)

// Windows has no process group that can be killed. gpuci's own children die with it in any case.

func inOwnGroup(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }
