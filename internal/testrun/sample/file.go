package sample

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"
)

// File holds readings for all the processes of a host. It is never locked, so a process that is
// stopped or killed holds nobody up. Instead each part of it is written whole, in one call, with a
// checksum: the last writer wins, and a part that is torn or damaged counts as missing.
type File interface {
	io.ReaderAt
	io.WriterAt
}

// part is a place in a File for a list of numbers. Releases of gpuci share the files, so a change in
// their layout needs new file names.
type part struct {
	offset int64
	most   int // numbers
}

const (
	headerBytes = 8 // a checksum of the rest, and a count
	numberBytes = 8
)

// The parts of a card's file, and the one part of the host's.
var (
	memoryPart = part{offset: 0, most: 3 + logLength}
	listPart   = part{offset: 1024, most: 3 + 2*256}
	pacePart   = part{offset: 0, most: 2}
)

// read returns nil if the part is missing.
func (p part) read(file File) []int64 {
	buffer := make([]byte, headerBytes+p.most*numberBytes)
	for range 2 { // The first try may meet a write.
		got, _ := file.ReadAt(buffer, p.offset)
		count := int64(binary.LittleEndian.Uint32(buffer[4:]))
		end := headerBytes + count*numberBytes
		if end <= int64(got) && binary.LittleEndian.Uint32(buffer) == crc32.ChecksumIEEE(buffer[4:end]) {
			numbers := make([]int64, count)
			_, _ = binary.Decode(buffer[headerBytes:end], binary.LittleEndian, numbers)
			return numbers
		}
	}
	return nil
}

// write does what it can: whoever misses a reading asks the driver instead.
func (p part) write(file File, numbers []int64) {
	if len(numbers) > p.most {
		return
	}
	buffer := binary.LittleEndian.AppendUint32(make([]byte, 4), uint32(len(numbers)))
	buffer, _ = binary.Append(buffer, binary.LittleEndian, numbers)
	binary.LittleEndian.PutUint32(buffer, crc32.ChecksumIEEE(buffer[4:]))
	_, _ = file.WriteAt(buffer, p.offset)
}

// logLength is how many changes a follower can fall behind without losing one.
const logLength = 64

// memoryLog is a card's recent used memory.
type memoryLog struct {
	leader    int64   // who polls the card; 0 for nobody
	heartbeat int64   // changes with every poll
	changes   int64   // how many there have ever been
	usedMiB   []int64 // after each of the latest changes, oldest first
}

func readMemoryLog(file File) memoryLog {
	if n := memoryPart.read(file); len(n) > 3 {
		return memoryLog{leader: n[0], heartbeat: n[1], changes: n[2], usedMiB: n[3:]}
	}
	return memoryLog{}
}

func (l *memoryLog) write(file File) {
	memoryPart.write(file, append([]int64{l.leader, l.heartbeat, l.changes}, l.usedMiB...))
}

func (l *memoryLog) add(usedMiB int64) {
	l.heartbeat++
	if n := len(l.usedMiB); n == 0 || l.usedMiB[n-1] != usedMiB {
		l.changes++
		l.usedMiB = append(l.usedMiB[max(0, n+1-logLength):], usedMiB)
	}
}

// since returns the readings that follow the first so many changes, and at least the latest.
func (l *memoryLog) since(changes int64) []int64 {
	kept := int64(len(l.usedMiB))
	return l.usedMiB[kept-min(kept, max(1, l.changes-changes)):]
}

// list is one reading of a card's process list.
type list struct {
	id        int64 // random
	namespace int64
	// usedMiB is the card's used memory at the time, or unsteady if that changed during the call.
	usedMiB int64
	entries []entry
}

const unsteady = -1

// entry is a process or thread in a list. Its memory is 0 if the driver does not say.
type entry struct {
	id  int
	mib int64
}

func readList(file File) (l list) {
	n := listPart.read(file)
	if len(n) < 3 {
		return l
	}
	l.id, l.namespace, l.usedMiB = n[0], n[1], n[2]
	for n = n[3:]; len(n) >= 2; n = n[2:] {
		l.entries = append(l.entries, entry{id: int(n[0]), mib: n[1]})
	}
	return l
}

func (l *list) write(file File) {
	numbers := []int64{l.id, l.namespace, l.usedMiB}
	for _, e := range l.entries {
		numbers = append(numbers, int64(e.id), e.mib)
	}
	listPart.write(file, numbers)
}

func (l *list) totalMiB() (sum int64) {
	for _, e := range l.entries {
		sum += e.mib
	}
	return sum
}

// privateFile is the File of a meter that has nobody to share with.
type privateFile struct {
	parts sync.Map // offset to bytes
}

func (f *privateFile) ReadAt(buffer []byte, offset int64) (int, error) {
	stored, _ := f.parts.Load(offset)
	data, _ := stored.([]byte)
	return copy(buffer, data), nil
}

func (f *privateFile) WriteAt(data []byte, offset int64) (int, error) {
	f.parts.Store(offset, append([]byte(nil), data...))
	return len(data), nil
}
