package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestStatusShowsHoldersAndWaiters(t *testing.T) {
	r := newRig(t)
	holder := r.hold("red\x1b[31m", "--memory 2GiB", "alloc=1GiB")
	r.published("red\x1b[31m", 1152)
	waiter := r.queue("waiter", r.wrap("waiter", "", "context"))
	r.says(r.Run(r.Command(r.wrapper, "--status")).Want(0).Stdout,
		"GPU 0: Simulated", "holds  2GiB, uses 1152MiB", `"red\x1b[31m"`, "waits  exclusive on 2 cards")

	type user struct{ Name, Group string }
	type card struct{ Holders, Waiters []user }
	var status struct{ Cards []card }
	r.must(json.Unmarshal([]byte(r.Run(r.Command(r.wrapper, "--status", "--json")).Want(0).Stdout), &status))
	waiting := []user{{"waiter", "exclusive"}}
	r.equal("cards", status.Cards, []card{{[]user{{"red\x1b[31m", "shared"}}, waiting}, {[]user{}, waiting}})
	finish(holder)
	waiter.Wait().Want(0)
}

func TestDoctor(t *testing.T) {
	r := newRig(t, testenv.ZeroMemory)
	doctor := func(env ...string) testenv.Result {
		cmd := with(r.Command(r.wrapper, "--doctor"), env...)
		cmd.Dir = r.path("workspace/package")
		return r.Run(cmd)
	}
	r.must(os.MkdirAll(r.path("workspace/package"), 0o777))
	r.write(r.path("workspace/MODULE.bazel"), "")
	r.write(r.path("workspace/.bazelrc"), "# test --local_test_jobs=1\ntry-import %workspace%/ci.rc\n")
	r.write(r.path("workspace/ci.rc"), "import %workspace%/.bazelrc\r\ntest:ci --local_test_jobs 4\r\n")
	r.says(doctor("XLA_PYTHON_CLIENT_PREALLOCATE=true", "CUDA_VISIBLE_DEVICES=1,x,0").Want(0).Stdout,
		"version 550", "GPU 1 (Simulated", "rise in device memory", "565", "can be written and locked",
		"ci.rc:2: --local_test_jobs", "XLA_PYTHON_CLIENT_PREALLOCATE", "names no card")
	r.says(doctor("PATH=").Want(0).Stdout, "there is no zip program")
	r.says(doctor("GPUCI_STATE_DIR="+r.path("workspace/ci.rc")).Want(1).Stdout, "cannot use the ledger folder")
	r.SetFaults(testenv.Fail("nvmlInit", 9))
	r.says(doctor().Want(3).Stdout, "no NVIDIA driver")
}

func TestBazelrcHoldsTheJobsCapacity(t *testing.T) {
	r := newRig(t, testenv.Cards("3x16GiB"))
	result := r.Run(with(r.Command(r.wrapper, "--bazelrc"), "CUDA_VISIBLE_DEVICES=0,2")).Want(0)
	r.says(result.Stdout, "build --local_resources=gpu_mib=32256\n", "build --local_resources=gpu_cards=2\n",
		"test --nozip_undeclared_test_outputs\n", "--default_test_resources=test_slots=1\n", "build --test_env=GPUCI_DEVICE_IDS=index\n", "build --test_env=LD_LIBRARY_PATH\n")
	ledger := t.TempDir()
	result = r.Run(with(r.Command(r.wrapper, "--bazelrc"), "GPUCI_STATE_DIR="+ledger)).Want(0)
	r.says(result.Stdout, "build --sandbox_writable_path="+ledger+"\n")
}

func TestStatusAndDoctorDescribeResidentsAndGoOnPastASickCard(t *testing.T) {
	r := newRig(t, testenv.Cards("3x16GiB"))
	r.SetFaults(testenv.Resident("5GiB").On(0), testenv.Resident("12GiB").On(1), testenv.Lost(2))
	r.says(r.Run(r.Command(r.wrapper, "--status")).Want(3).Stdout, "11008MiB free, 5GiB in use outside gpuci", "GPU 2 has failed")
	r.says(r.Run(r.Command(r.wrapper, "--doctor")).Want(3).Stdout,
		"5GiB in use outside gpuci: if that stays", "12GiB in use outside gpuci: exclusive tests wait", "GPU 2")
}
