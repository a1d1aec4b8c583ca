package process

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/gpuci/gpuci/internal/exit"
)

// group is a command's processes: a job object, which none of them can leave. Windows kills them
// when the job's last handle is closed, and so when this process dies.
type group struct {
	pid int
	// standIn says that the command shares this process's console group, and so gets the same Ctrl-C.
	// Any other command leads a group of its own, which only Ctrl-Break can reach.
	standIn bool

	mu     sync.Mutex
	job    windows.Handle // 0 once closed
	first  windows.Handle // 0 once it has ended
	killed bool
}

// killedCode is the exit code of the processes that kill ends. Closing the job would give them 0.
var killedCode = uint32(Killed(syscall.SIGKILL).Code)

// startGroup starts the command with these standard files, and calls end when its first process
// has ended. Command.Inherit is not used: on Windows a child cannot hold its parent's lock.
func startGroup(command Command, files [3]*os.File, end func(Status)) (*group, error) {
	ownJob()
	// With the second flag a crash ends its process, instead of waiting for an answer to a dialog.
	job, err := newJob(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION)
	if err != nil {
		return nil, err
	}
	g := &group{job: job, standIn: command.StandIn}
	// It starts suspended, so that it is in the job before it can start another process.
	flags := uint32(windows.CREATE_SUSPENDED)
	if !g.standIn {
		flags |= windows.CREATE_NEW_PROCESS_GROUP
	}
	if g.pid, g.first, err = create(command, files, flags); err != nil {
		g.close()
		return nil, err
	}
	if err = windows.AssignProcessToJobObject(job, g.first); err == nil {
		err = resume(g.first)
	}
	if err != nil {
		_, _ = windows.TerminateProcess(g.first, killedCode), windows.CloseHandle(g.first)
		g.close()
		return nil, err
	}
	go func() { end(g.await()) }()
	return g, nil
}

// ownJob puts this process in a job, and returns it, or 0 if that is refused. Every later child is
// in that job from its first moment, so it cannot outlive this process even before it has a job of its own.
var ownJob = sync.OnceValue(func() windows.Handle {
	job, err := newJob(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
	if err == nil && windows.AssignProcessToJobObject(job, windows.CurrentProcess()) != nil {
		_ = windows.CloseHandle(job)
		return 0
	}
	return job
})

func newJob(flags uint32) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	if err := setLimits(job, flags); err != nil {
		_ = windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

func setLimits(job windows.Handle, flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	ok, _, err := setJobInformation.Call(uintptr(job), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits))
	if ok == 0 {
		return err
	}
	return nil
}

func resume(process windows.Handle) error {
	if status, _, _ := resumeProcess.Call(uintptr(process)); uint32(status) != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// await waits for the command's first process.
func (g *group) await() Status {
	status := awaitProcess(g.first)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.killed && status.Code == int(killedCode) {
		status.Signal = syscall.SIGKILL
	}
	var usage struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		user, kernel int64 // in units of 100 ns
		_            [32]byte
	}
	if g.query(windows.JobObjectBasicAccountingInformation, unsafe.Pointer(&usage), unsafe.Sizeof(usage)) == nil {
		status.CPU = time.Duration(usage.user+usage.kernel) * 100 * time.Nanosecond
	}
	status.MaxResident = int64(memoryOf(g.first).peakResident)
	_ = windows.CloseHandle(g.first)
	g.first = 0
	return status
}

func awaitProcess(process windows.Handle) Status {
	var code uint32
	if _, err := windows.WaitForSingleObject(process, windows.INFINITE); err != nil || windows.GetExitCodeProcess(process, &code) != nil {
		return Status{Code: exit.Wrapper} // Never call an unknown end a pass.
	}
	status := Status{Code: int(code)}
	if isException(code) {
		status.Signal = syscall.Signal(code)
	}
	return status
}

// query needs the lock.
func (g *group) query(class uintptr, result unsafe.Pointer, bytes uintptr) error {
	if g.job == 0 { // That would mean this process's own job.
		return os.ErrClosed
	}
	if ok, _, err := queryJobInformation.Call(uintptr(g.job), class, uintptr(result), bytes, 0); ok == 0 {
		return err
	}
	return nil
}

func (g *group) pids() []uintptr {
	g.mu.Lock()
	defer g.mu.Unlock()
	for room := 64; ; room *= 4 {
		// JOBOBJECT_BASIC_PROCESS_ID_LIST: two 32-bit counts, of which the second is the list's length.
		list := make([]uintptr, 1+room)
		switch err := g.query(windows.JobObjectBasicProcessIdList, unsafe.Pointer(&list[0]), uintptr(len(list))*unsafe.Sizeof(list[0])); {
		case err == nil:
			return list[1 : 1+list[0]>>32]
		case !errors.Is(err, windows.ERROR_MORE_DATA):
			return nil
		}
	}
}

func (g *group) members() (members []info) {
	for _, pid := range g.pids() {
		if member, ok := lookUp(int(pid)); ok && !member.zombie {
			members = append(members, member)
		}
	}
	return members
}

// owner returns the member that has this process ID, or 0.
func (g *group) owner(id int) int {
	if slices.Contains(g.pids(), uintptr(id)) {
		return id
	}
	return 0
}

// signal passes on a request to end, unless the console has already given it to the command.
func (g *group) signal(os.Signal) {
	if !g.standIn {
		g.terminate()
	}
}

// terminate sends Ctrl-Break, and kills the members where there is no way to ask them.
func (g *group) terminate() {
	g.mu.Lock()
	// Once the first process has gone, its ID may name another console group.
	asked := !g.standIn && g.first != 0 && windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(g.pid)) == nil
	g.mu.Unlock()
	if !asked {
		g.kill()
	}
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != 0 {
		g.killed = true
		_ = windows.TerminateJobObject(g.job, killedCode)
	}
}

func (g *group) empty() bool { return len(g.pids()) == 0 }

// close frees what an empty group holds.
func (g *group) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != 0 {
		_ = windows.CloseHandle(g.job)
		g.job = 0
	}
}
