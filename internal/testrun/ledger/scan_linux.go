package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	entrySuffix = ".lease"
	pipeSuffix  = ".pipe"
	idLength    = 16
	// maxEntryBytes is ample for hundreds of cards.
	maxEntryBytes = 1 << 16
)

// contents is what the folder holds.
type contents struct {
	entries []*Entry // in ticket order
	markers []marker
	// damaged is set if a living owner's file cannot be read. The owner has been asked to write it
	// again, and until then nobody knows what is free.
	damaged bool
}

func idOf(name, suffix string) (string, bool) {
	id, ok := strings.CutSuffix(name, suffix)
	return id, ok && len(id) == idLength && strings.Trim(id, "0123456789abcdef") == ""
}

// scan reads the folder and removes what the dead have left. A file with a name that the ledger
// does not use is left alone.
func (f *folder) scan() (*contents, error) {
	names, err := f.Readdirnames(0)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return nil, folderError(f.Name(), err)
	}
	found, living := new(contents), map[string]bool{}
	for _, name := range names {
		if id, ok := idOf(name, entrySuffix); ok {
			if living[id], err = f.scanEntry(id, found); err != nil {
				return nil, folderError(f.Name(), err)
			}
		} else if strings.HasPrefix(name, "resident-") {
			if m, ok := parseMarker(name); ok {
				found.markers = append(found.markers, m)
			}
		}
	}
	for _, name := range names {
		// An owner whose file was deleted still listens, and puts it back when woken.
		if id, ok := idOf(name, pipeSuffix); ok && !living[id] {
			if f.send(id, wakeUp) {
				found.damaged = true
			} else {
				f.remove(name)
			}
		}
	}
	slices.SortFunc(found.entries, byTicket)
	return found, nil
}

func byTicket(a, b *Entry) int {
	return cmp.Or(cmp.Compare(a.Ticket, b.Ticket), cmp.Compare(a.ID, b.ID))
}

// scanEntry reports whether it found a living entry. It fails only when this process lacks the
// means to look, since an entry passed over would be a card given twice.
func (f *folder) scanEntry(id string, found *contents) (bool, error) {
	fd, stat, err := f.open(id+entrySuffix, unix.O_RDONLY, unix.S_IFREG)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		return false, err
	}
	if err != nil {
		f.remove(id + entrySuffix)
		return false, nil
	}
	defer func() { _ = unix.Close(fd) }()
	if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) == nil {
		f.remove(id + entrySuffix)
		return false, nil
	}
	data := make([]byte, min(stat.Size, maxEntryBytes))
	count, _ := unix.Pread(fd, data, 0)
	entry := &Entry{ID: id, written: time.Unix(stat.Mtim.Unix())}
	if json.Unmarshal(data[:max(0, count)], entry) != nil || !entry.sane() {
		return false, nil
	}
	found.entries = append(found.entries, entry)
	return true, nil
}

// read takes a reading of each card and brings its markers up to date.
func (f *folder) read(found *contents, cards []Card, used UsedFunc, now time.Time) (map[string]reading, error) {
	readings := map[string]reading{}
	for _, card := range cards {
		if used == nil || card.CapacityMiB == 0 {
			continue
		}
		mib, err := used(card.UUID)
		if err != nil {
			return nil, err
		}
		key := cardKey(card.UUID)
		old := slices.DeleteFunc(slices.Clone(found.markers), func(m marker) bool { return m.card != key })
		idle := !slices.ContainsFunc(found.entries, func(e *Entry) bool { return e.Holding(card.UUID) != nil })
		kept, resident := observe(old, card, mib, idle, now)
		f.replaceMarkers(old, kept)
		readings[card.UUID] = reading{usedMiB: mib, residentMiB: resident}
	}
	return readings, nil
}

func (f *folder) replaceMarkers(old, kept []marker) {
	for _, m := range kept {
		if !slices.Contains(old, m) {
			_ = unix.Mknodat(f.fd, m.name(), unix.S_IFREG|0o444, 0)
		}
	}
	for _, m := range old {
		if !slices.Contains(kept, m) {
			f.remove(m.name())
		}
	}
}
