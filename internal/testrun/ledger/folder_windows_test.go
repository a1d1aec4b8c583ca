package ledger

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestAKilledHolderFreesItsCard(t *testing.T) {
	const folderVariable = "LEDGER_TEST_HOLD"
	h := newHost(t)
	if folder := os.Getenv(folderVariable); folder != "" {
		h.take(&Ledger{Folder: folder}, h.onA(0))
		fmt.Println("holding")
		time.Sleep(time.Hour)
	}
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), folderVariable+"="+h.Folder, "TMP="+t.TempDir())
	output, err := holder.StdoutPipe()
	h.want(err, nil)
	h.want(holder.Start(), nil)
	line, _ := bufio.NewReader(output).ReadString('\n')
	expect(t, "output", line, "holding\n")
	waiter := h.queue(h.passThrough(h.onA(0), Wait{}))
	_, _ = holder.Process.Kill(), holder.Wait()
	h.want(<-waiter, nil)
}

// Windows may put off the time of a write while the file is open, which would make a waiter look suspended.
func TestAHeartbeatIsSeenWhileItsFileIsOpen(t *testing.T) {
	h := newHost(t)
	h.take(h.Ledger, h.onA(0))
	waiter := &waiter{Lease: newLease(h.Ledger), request: h.onA(0)}
	defer waiter.Release()
	waiter.entry.Request = waiter.request
	_, err := waiter.attempt(t.Context(), nil, true)
	h.want(err, nil)
	path := filepath.Join(h.Folder, waiter.id+entrySuffix)
	past := time.Now().Add(-time.Hour)
	h.want(os.Chtimes(path, past, past), nil)
	expect(t, "beat", waiter.files.beat(h.Folder, waiter.id), true)
	expect(t, "silent", silentFor(path, time.Minute), false)
}

func TestAJunctionIsRefusedAsTheFolder(t *testing.T) {
	testenv.NeedRealWindows(t, "junctions")
	h := newHost(t)
	junction := filepath.Join(t.TempDir(), "junction")
	h.want(exec.Command("cmd", "/c", "mklink", "/j", junction, h.Folder).Run(), nil)
	_, err := (&Ledger{Folder: junction}).Acquire(t.Context(), h.onA(0), Wait{})
	expect(t, "refused", strings.Contains(fmt.Sprint(err), "it is a link or a junction"), true)
}

// The second user is this one, with a token that is allowed only what every signed-in user is.
func TestASecondUserSharesTheLedger(t *testing.T) {
	testenv.NeedRealWindows(t, "access control lists")
	h := newHost(t)
	h.Folder = filepath.Join(filepath.Dir(DefaultFolder), "gpuci-test-"+rand.Text())
	t.Cleanup(func() { _ = os.RemoveAll(h.Folder) })
	first := h.take(h.Ledger, h.onA(8000))

	runtime.LockOSThread() // The thread, and its token, end with the test.
	h.want(windows.SetThreadToken(nil, signedInUserOnly(h)), nil)
	defer func() { _ = windows.RevertToSelf() }()
	expect(t, "refused", h.try(h.Ledger, h.onA(9000)) == nil, true)
	h.take(h.Ledger, h.onA(8000)).Release()
	expect(t, "neighbours", len(first.Neighbours()), 1)
}

func signedInUserOnly(h *host) (impersonating windows.Token) {
	var own, restricted windows.Token
	h.want(windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_ALL_ACCESS, &own), nil)
	var groups []windows.SIDAndAttributes
	for _, group := range []windows.WELL_KNOWN_SID_TYPE{windows.WinAuthenticatedUserSid, windows.WinBuiltinUsersSid, windows.WinWorldSid} {
		sid, err := windows.CreateWellKnownSid(group)
		h.want(err, nil)
		groups = append(groups, windows.SIDAndAttributes{Sid: sid})
	}
	const disableMaxPrivilege = 1
	ok, _, err := syscall.NewLazyDLL("advapi32.dll").NewProc("CreateRestrictedToken").Call(uintptr(own), disableMaxPrivilege,
		0, 0, 0, 0, uintptr(len(groups)), uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&restricted)))
	if ok == 0 {
		h.t.Fatal(err)
	}
	h.want(windows.DuplicateTokenEx(restricted, windows.TOKEN_ALL_ACCESS, nil, windows.SecurityImpersonation, windows.TokenImpersonation, &impersonating), nil)
	return impersonating
}
