package measure

import (
	"fmt"
	"sync"
	"time"
)

// progressInterval keeps a short run silent, and a long one's log small.
const progressInterval = 3 * time.Second

// progress passes on lines from the goroutines of all cards.
type progress struct {
	notify func(string)

	mutex sync.Mutex
	last  time.Time
}

func newProgress(notify func(string)) *progress {
	if notify == nil {
		notify = func(string) {}
	}
	return &progress{notify: notify, last: time.Now()}
}

// say passes a line on.
func (p *progress) say(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.notify(fmt.Sprintf(format, args...))
}

// report passes a line on unless it did so recently.
func (p *progress) report(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.last) >= progressInterval {
		p.last = time.Now()
		p.notify(fmt.Sprintf(format, args...))
	}
}
