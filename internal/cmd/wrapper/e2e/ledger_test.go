package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// ledgerFiles leaves out the files that outlive every lease: the accounts and the cards' readings.
func (r *rig) ledgerFiles() []string {
	paths, _ := filepath.Glob(filepath.Join(r.StateDir, "*.*"))
	return paths
}

func TestAKilledHolderOrWaiterLosesNoCapacity(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "", "alloc=15GiB")
	doomed := r.queue("doomed", r.wrap("doomed", "", "context"))
	last := r.queue("last", r.wrap("last", "", "alloc=15GiB"))
	doomed.Signal(syscall.SIGKILL)
	doomed.Wait()
	holder.Signal(syscall.SIGKILL) // The wrapper alone: its test must die with it.
	last.Wait().Want(0)
	r.apart("holder", "last")
	r.equal("files left", len(r.ledgerFiles()), 0)
}

func TestABudgetOutlivesItsKilledWrapper(t *testing.T) {
	r := newRig(t, oneCard)
	// The child leaves the process group unseen, so it survives. It takes its memory after the wrapper has gone.
	holder := r.Start(r.wrap("holder", "--memory 11GiB",
		"[ print=started wait="+r.path("leave")+" detach touch="+r.path("left")+" wait="+r.path("grow")+" alloc=10GiB ] forever"))
	holder.Expect("started")
	holder.Signal(syscall.SIGSTOP)
	r.write(r.path("leave"), "")
	r.Run(r.Command(r.Workload, "wait="+r.path("left"))).Want(0)
	holder.Signal(syscall.SIGKILL)
	holder.Wait()
	next := r.queue("next", r.wrap("next", "--memory 11GiB", "alloc=10GiB"))
	r.write(r.path("grow"), "")
	next.Wait().Want(0)
	r.apart("holder", "next")
}

func TestNamespacesThatShareOnlyTheFolder(t *testing.T) {
	r := newRig(t, oneCard)
	r.entries()
	// Each job has the same PIDs, and the ledger at a path of its own.
	job := func(name, steps string) *exec.Cmd {
		r.must(os.Mkdir(r.path(name), 0o777))
		cmd := with(r.wrap(name, "--memory 9GiB", steps), "GPUCI_STATE_DIR="+r.path(name))
		return r.unshared(cmd, `mount --bind "$DIR/ledger" "$GPUCI_STATE_DIR"; mount -t tmpfs none "$DIR/ledger"`)
	}
	a := r.Start(job("a", "context print=holding wait"))
	a.Expect("holding")
	b := r.queue("b", job("b", "alloc=8GiB"))
	a.Kill()
	b.Wait().Want(0)
	r.apart("a", "b")
}

const nobody = 65534

// asNobody runs a test from copies of the programs, since the built ones may be in a private home.
func (r *rig) asNobody(name, flags, steps string) *exec.Cmd {
	r.t.Helper()
	credential := &syscall.Credential{Uid: nobody, Gid: nobody}
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	if err := probe.Run(); err != nil {
		testenv.Skip(r.t, testenv.NoSecondUser, err)
	}
	public, err := os.MkdirTemp("/tmp", "gpuci-public-")
	r.must(err)
	r.t.Cleanup(func() { _ = os.RemoveAll(public) })
	driver := testenv.DriverDir(r.t)
	r.Run(r.Command("sh", "-ec", `cp -L "$@" "$0"; chmod -R a+rX "$0"`, public,
		r.wrapper, r.Workload, driver+"/libcuda.so.1", driver+"/libnvidia-ml.so.1")).Want(0)
	cmd := with(r.wrap(name, flags, steps), "LD_LIBRARY_PATH="+public)
	cmd.Path = filepath.Join(public, filepath.Base(r.wrapper))
	cmd.Args[slices.Index(cmd.Args, r.Workload)] = filepath.Join(public, filepath.Base(r.Workload))
	cmd.Dir, cmd.SysProcAttr = public, &syscall.SysProcAttr{Credential: credential}
	return cmd
}

func TestTwoUsers(t *testing.T) {
	r := newRig(t, oneCard)
	theirs := r.asNobody("theirs", "--memory 9GiB", "alloc=8GiB print=holding wait")
	// Ours creates the folder, under a umask that would lock others out.
	ours := r.Start(r.Command("sh", slices.Concat([]string{"-c", `umask 077; exec "$@"`, "sh"}, r.wrap("ours", "--memory 9GiB", "context print=holding wait").Args)...))
	ours.Expect("holding")
	second := r.queue("theirs", theirs)
	ours.Kill()
	second.Expect("holding")
	third := r.queue("third", r.wrap("third", "--memory 9GiB", "alloc=8GiB"))
	finish(second)
	third.Wait().Want(0)
	r.apart("ours", "theirs")
	r.apart("theirs", "third")
}

func TestAnotherUsersLinkIsNotFollowedAsTheFolder(t *testing.T) {
	r := newRig(t, oneCard)
	elsewhere := t.TempDir()
	r.must(os.Symlink(elsewhere, r.StateDir))
	r.Run(r.wrap("own link", "", "context")).Want(0)
	if err := os.Lchown(r.StateDir, nobody, nobody); err != nil {
		testenv.Skip(t, testenv.NoSecondUser, err)
	}
	r.says(r.Run(r.wrap("t", "", "context")).Want(125).Stderr, "symbolic link that belongs to user 65534")
}

func TestLinksInTheFolderLeadNowhere(t *testing.T) {
	for kind, link := range map[string]func(string, string) error{"symbolic": os.Symlink, "hard": os.Link} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, oneCard)
			victim := r.write(r.path("victim"), "precious")
			holder := r.hold("holder", "--memory 9GiB", "context")
			for _, path := range append(r.ledgerFiles(), r.StateDir+"/00000000000000aa.lease", r.StateDir+"/00000000000000aa.pipe") {
				r.must(link(victim, r.path("link")))
				r.must(os.Rename(r.path("link"), path))
			}
			r.until("the holder is back", func() bool { return r.entry("holder") != nil })
			next := r.queue("next", r.wrap("next", "--memory 9GiB", "context"))
			finish(holder)
			next.Wait().Want(0)
			r.apart("holder", "next")
			r.equal("the victim", r.read(victim), "precious")
		})
	}
}

func TestGarbageHeals(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "--memory 9GiB", "print=started")
	// What a death in the middle of a write leaves, and worse; the holder's own file too.
	r.write(filepath.Join(r.StateDir, r.entry("holder").ID+".lease"), "\x00\xff garbage")
	r.write(r.StateDir+"/0000000000000001.lease", "")
	r.write(r.StateDir+"/0000000000000002.lease", `{"name": "cut", "tick`)
	r.write(r.StateDir+"/0000000000000003.pipe", "not a pipe")
	r.must(os.Mkdir(r.StateDir+"/0000000000000004.lease", 0o777))
	r.must(syscall.Mkfifo(r.StateDir+"/0000000000000005.lease", 0o666))
	r.must(syscall.Mkfifo(r.StateDir+"/0000000000000006.pipe", 0o666))
	notes := r.write(r.StateDir+"/notes.txt", "not the ledger's")

	next := r.queue("next", r.wrap("next", "--memory 9GiB", "alloc=8GiB"))
	finish(holder)
	next.Wait().Want(0)
	r.equal("files left", r.ledgerFiles(), []string{notes})
}

func TestAHolderRestoresADeletedFolder(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "--memory 9GiB", "context")
	r.must(os.Rename(r.StateDir, r.path("deleted")))
	r.until("the holder is back", func() bool { return r.entry("holder") != nil })
	next := r.queue("next", r.wrap("next", "--memory 9GiB", "context"))
	finish(holder)
	next.Wait().Want(0)
	r.apart("holder", "next")
}

func TestAFolderThatCannotBeWritten(t *testing.T) {
	for want, script := range map[string]string{
		"read-only file system":   `mount -t tmpfs -o ro none "$GPUCI_STATE_DIR"`,
		"no space left on device": `mount -t tmpfs -o size=4k none "$GPUCI_STATE_DIR"; echo full > "$GPUCI_STATE_DIR/filler"`,
		"not a directory":         `rm -r "$GPUCI_STATE_DIR"; touch "$GPUCI_STATE_DIR"`,
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, oneCard)
			r.entries()
			result := r.Run(r.unshared(r.wrap("t", "", "context"), script)).Want(125)
			r.says(result.Stderr, "cannot use the ledger folder "+r.StateDir, want, "GPUCI_STATE_DIR")
			r.equal("tests that ran", len(r.order()), 0)
		})
	}
}

func TestMaxWaitBoundsAWaitForTheFoldersLock(t *testing.T) {
	r := newRig(t, oneCard)
	r.entries()
	folder, err := os.Open(r.StateDir)
	r.must(err)
	defer folder.Close()
	r.must(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX))
	r.says(r.Run(r.wrap("t", "--max-wait 1ms", "context")).Want(125).Stderr, "keeps the ledger folder locked")
}
