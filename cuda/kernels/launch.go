package kernels

import "encoding/binary"

// Span is a run of elements and the blocks that work on it. Its fields are described in launch.h,
// as are those of the other structures here.
type Span struct {
	Address, Elements, Stride uint64
	FirstBlock, Blocks        uint64
}

// Launch is the one argument of every kernel.
type Launch struct {
	Span             Span
	Table, TableSize uint64
	Pattern          Pattern
	Log              uint64
}

// Mismatch is an 8-byte word that differs from its pattern in the Flipped bits.
type Mismatch struct {
	Address, Flipped uint64
}

// MismatchLog counts wrong words, and keeps the first few that were met.
type MismatchLog struct {
	Count uint64
	Slots [16]Mismatch
}

// Sizes in device memory.
var (
	SpanSize        = int64(binary.Size(Span{}))
	MismatchLogSize = int64(binary.Size(MismatchLog{}))
)

// Bytes returns the argument as the kernel takes it.
func (l Launch) Bytes() []byte { return encode(l) }

// Table returns spans as Launch.Table points to them.
func Table(spans []Span) []byte { return encode(spans) }

func encode(value any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // Fixed-size values cannot fail.
	return data
}

// DecodeMismatchLog reads a log that was copied from the device.
func DecodeMismatchLog(data []byte) (MismatchLog, error) {
	var log MismatchLog
	_, err := binary.Decode(data, binary.LittleEndian, &log)
	return log, err
}

// Kept returns the mismatches that the log has details of.
func (l *MismatchLog) Kept() []Mismatch {
	return l.Slots[:min(l.Count, uint64(len(l.Slots)))]
}
