package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	entrySuffix = ".lease"
	pipeSuffix  = ".pipe"
	idLength    = 16
	// maxEntryBytes is ample for hundreds of cards.
	maxEntryBytes = 1 << 16
)

func newID() string { return fmt.Sprintf("%0*x", idLength, rand.Uint64()) }

func idOf(name, suffix string) (string, bool) {
	id, ok := strings.CutSuffix(name, suffix)
	return id, ok && len(id) == idLength && strings.Trim(id, "0123456789abcdef") == ""
}

// visit is one period of holding the ledger's lock. Nothing that is done during it may block.
type visit struct {
	*folder
	file     *os.File // the accounts file, whose lock is the ledger's
	length   int
	now      time.Time
	accounts accounts

	entries []*Entry // in ticket order, once scanned
	// damaged is set if a living owner's file cannot be read. The owner has been asked to write it
	// again, and until then nobody knows what is free.
	damaged bool
}

// beginVisit takes the lock and reads the accounts. Those that cannot be read start afresh.
func beginVisit(ctx context.Context, path string) (*visit, error) {
	f, err := openFolder(path)
	if err != nil {
		return nil, folderError(path, err)
	}
	file, err := f.lock(ctx)
	if err != nil {
		f.close()
		return nil, err
	}
	data := readAccounts(file)
	v := &visit{folder: f, file: file, length: len(data), now: time.Now()}
	if json.Unmarshal(data, &v.accounts) != nil || v.accounts == nil {
		v.accounts = accounts{}
	}
	maps.DeleteFunc(v.accounts, func(_ string, a *account) bool { return !a.valid(v.now) })
	return v, nil
}

func (v *visit) end() {
	v.unlock(v.file)
	v.close()
}

// unbroken reports whether the lock has been this visit's alone so far.
func (v *visit) unbroken() bool { return v.holds(accountsName, v.file) }

// updateAccounts brings the accounts in line with the entries and the readings, and saves them.
func (v *visit) updateAccounts(readings map[string]reading) error {
	if !v.damaged {
		v.accounts.update(v.entries, readings, v.now)
	}
	return v.saveAccounts()
}

func (v *visit) saveAccounts() error {
	if err := overwrite(v.file, &v.length, v.accounts); err != nil {
		return folderError(v.path, err)
	}
	return nil
}

// scan reads the entries and removes what the dead have left. A file with a name that the ledger
// does not use is left alone.
func (v *visit) scan() error {
	names, err := v.names()
	if err != nil {
		return folderError(v.path, err)
	}
	living, shown := map[string]bool{}, v.now
	for _, name := range names {
		// Where files are slow, a long scan must not pass for a suspension, or no visit would ever end.
		if time.Since(shown) > breakAfter/4 {
			_, _ = v.file.WriteAt([]byte("{"), 0)
			shown = time.Now()
		}
		if id, ok := idOf(name, entrySuffix); ok {
			if living[id], err = v.scanEntry(id); err != nil {
				return folderError(v.path, err)
			}
		} else if _, ok := idOf(name, draftSuffix); ok && silentFor(filepath.Join(v.path, name), time.Minute) {
			v.remove(name)
		}
	}
	for _, name := range names {
		// An owner whose file was deleted still listens, and puts it back when woken.
		if id, ok := idOf(name, pipeSuffix); ok && !living[id] {
			if v.send(id, wakeUp) {
				v.damaged = true
			} else {
				v.remove(name)
			}
		}
	}
	slices.SortFunc(v.entries, byTicket)
	return nil
}

// scanEntry reports whether it found a living entry.
func (v *visit) scanEntry(id string) (bool, error) {
	data, written, alive, err := v.readIfLocked(id+entrySuffix, maxEntryBytes)
	if err != nil {
		return false, err
	}
	if !alive {
		v.remove(id + entrySuffix)
		return false, nil
	}
	entry := &Entry{ID: id, written: written}
	if json.Unmarshal(data, entry) != nil || !entry.valid() {
		return false, nil
	}
	v.entries = append(v.entries, entry)
	return true, nil
}

// include puts the visitor's own entry in place of what was read of it, with a ticket if it has none.
func (v *visit) include(own *Entry) {
	v.entries = slices.DeleteFunc(v.entries, func(e *Entry) bool { return e.ID == own.ID })
	if own.Ticket == 0 {
		if own.Ticket = 1; len(v.entries) > 0 {
			own.Ticket += v.entries[len(v.entries)-1].Ticket
		}
	}
	own.written = v.now
	position, _ := slices.BinarySearchFunc(v.entries, own, byTicket)
	v.entries = slices.Insert(v.entries, position, own)
}

// wakePollers tells the queue that memory was given back. The pollers read the cards, and wake the
// other waiters whose turn it is.
func (v *visit) wakePollers(parent string) {
	p := &plan{entries: waitersAndHolders(v.entries, parent, v.now)}
	for _, e := range p.entries {
		if e.queued() && p.poller(e) == nil {
			v.send(e.ID, wakeUp)
		}
	}
}

// silentFor reports whether a file is gone, or has not been written for a time.
func silentFor(path string, limit time.Duration) bool {
	info, err := os.Lstat(path)
	return err != nil || time.Since(info.ModTime()) > limit
}
