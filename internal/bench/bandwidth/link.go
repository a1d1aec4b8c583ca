package bandwidth

import (
	"fmt"
	"strconv"

	"github.com/gpuci/gpuci/internal/size"
)

// End is one end of a link: a card's id in decimal, or Host.
type End string

// Host is the end of a link that is pinned host memory.
const Host End = "host"

// CardEnd returns the end that is a card.
func CardEnd(id int) End { return End(strconv.Itoa(id)) }

func (e End) String() string {
	if e == Host {
		return string(e)
	}
	return "GPU " + string(e)
}

// Route is the way that data takes between two ends.
type Route string

// The routes.
const (
	Direct      Route = "direct"
	ThroughHost Route = "through-host"
)

// Medium is what a link is made of. It is empty when that is unknown.
type Medium string

// The media.
const (
	PCIe   Medium = "pcie"
	NVLink Medium = "nvlink"
)

// Link is the measurement of copies from one end to another, or both ways at once.
type Link struct {
	From     End     `json:"from"`
	To       End     `json:"to"`
	BothWays bool    `json:"both_ways"`
	Route    Route   `json:"route"`
	Reason   string  `json:"reason"` // for the route
	Medium   Medium  `json:"medium,omitempty"`
	Size     int64   `json:"size"` // of one copy
	PeakGBs  float64 `json:"peak_gb_s,omitempty"`
	Figure
	Mismatches []Mismatch `json:"mismatches,omitempty"`
	Error      string     `json:"error,omitempty"` // why there is no figure
	// PeerHang says that a direct copy between two cards never ended.
	PeerHang bool `json:"peer_hang,omitempty"`
}

func (l *Link) String() string {
	if l.BothWays {
		return fmt.Sprintf("%s <-> %s", l.From, l.To)
	}
	return fmt.Sprintf("%s -> %s", l.From, l.To)
}

// TooShort reports whether a copy is so small that it measures the cost of a call, not the link.
func (l *Link) TooShort() bool {
	oneWay := l.PeakGBs
	if l.BothWays {
		oneWay /= 2
	}
	return l.Size < 4*size.MiB || isShortLaunch(oneWay, l.Size)
}

// Cards returns the ids of the ends that are cards.
func (l *Link) Cards() []int {
	var ids []int
	for _, end := range []End{l.From, l.To} {
		if id, err := strconv.Atoi(string(end)); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
