package kernels

import "encoding/binary"

// Pattern gives each 8-byte word of the address space a value of its own.
type Pattern struct {
	Multiplier, Addend uint64
}

// NewPattern returns a pattern whose values depend on the seed and on the distance from origin, so
// that they are the same wherever the driver places a buffer.
func NewPattern(origin, seed uint64) Pattern {
	// Odd numbers with well mixed bits: 2^64 divided by the golden ratio, and the fraction of √3.
	const perWord, perSeed = 0x9e3779b97f4a7c15, 0xbb67ae8584caa73b
	return Pattern{Multiplier: perWord, Addend: (seed + 1) * perSeed}.Moved(0, origin)
}

// Word returns the value of the aligned word that contains the address.
func (p Pattern) Word(address uint64) uint64 {
	return address/8*p.Multiplier + p.Addend
}

// Inverse returns the pattern that differs from p in every bit.
func (p Pattern) Inverse() Pattern {
	return Pattern{Multiplier: -p.Multiplier, Addend: ^p.Addend}
}

// Moved returns the pattern that data following p has once it is copied between two aligned addresses.
func (p Pattern) Moved(from, to uint64) Pattern {
	return Pattern{Multiplier: p.Multiplier, Addend: p.Word(from) - to/8*p.Multiplier}
}

// Fill does to host memory what the fill kernel does to a card's. The first byte is at address 0.
func (p Pattern) Fill(memory []byte) {
	for word := p.Addend; len(memory) >= 8; word, memory = word+p.Multiplier, memory[8:] {
		binary.LittleEndian.PutUint64(memory, word)
	}
}

// Verify does to host memory what the verify kernel does to a card's.
func (p Pattern) Verify(memory []byte) MismatchLog {
	var log MismatchLog
	for at, word := 0, p.Addend; at+8 <= len(memory); at, word = at+8, word+p.Multiplier {
		flipped := binary.LittleEndian.Uint64(memory[at:]) ^ word
		if flipped == 0 {
			continue
		}
		if log.Count < uint64(len(log.Slots)) {
			log.Slots[log.Count] = Mismatch{Address: uint64(at), Flipped: flipped}
		}
		log.Count++
	}
	return log
}
