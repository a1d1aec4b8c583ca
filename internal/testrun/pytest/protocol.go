package pytest

// The engine and pytest's controller exchange JSON objects, one a line. Each has an "op":
//
//	from the controller                          from the engine
//	hello       version, pid, the paths given    ready     it may import conftest.py files now
//	in_process  it collects or debugs by itself  ready
//	begin       how many workers                 spawn     start a worker with these variables
//	spawned     the worker's pid
//	collected   a worker is ready                describe  this worker's collection is the run's
//	suite       the selected tests               selected  these are left out, as for another shard
//	                                             run       a batch, with each test's budget
//	set_up      a fixture that outlives its test resume
//	ended       a test; the worker may wait      trim      return cached memory
//	trimmed                                      resume    go on, or halt the batch
//	                                             release   report these tests to pytest
//	late_error  a teardown after a test's verdict
//	exited      a worker has finished or died    retire, kill
//	reaped      its process has ended
//	stop        -x, Ctrl-C, an error             note      a line for the user
//	                                             done      the summary, or an error

import (
	"encoding/json"
	"io"
	"sync"

	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const protocolVersion = 1

// event is a message from the controller.
type event struct {
	Op     string `json:"op"`
	Worker int    `json:"worker"`
	Text   string `json:"text"`

	Version     int      `json:"version"`
	PID         int      `json:"pid"`
	Secret      string   `json:"secret"`
	Environment []string `json:"environment"`

	RunsTests bool `json:"runs_tests"`
	Jobs      int  `json:"jobs"`
	Workers   int  `json:"workers"` // How many to start at once.

	Listing     []listed `json:"listing"`
	Modules     []*event `json:"modules"` // The files that failed to import or skipped themselves.
	Complete    bool     `json:"complete"`
	MaxFailures int      `json:"max_failures"`
	Stopped     string   `json:"stopped"` // Why pytest will run none of the tests.

	Test int `json:"test"` // For a late error, a position in the listing.

	Name          string        `json:"name"` // Of the fixture or file.
	Verdict       suite.Verdict `json:"verdict"`
	Reason        string        `json:"reason"`
	Start         float64       `json:"start"` // Seconds since 1970.
	Seconds       float64       `json:"seconds"`
	CPU           float64       `json:"cpu"`
	Setups        float64       `json:"-"`              // The part of Seconds that shared fixtures took.
	Alive         []string      `json:"alive"`          // The fixtures that outlive the test.
	Waits         bool          `json:"waits"`          // The worker waits for "resume".
	Broken        bool          `json:"broken"`         // Its CUDA context cannot be used again.
	FixtureFailed bool          `json:"fixture_failed"` // One of those that are alive.
	Crashed       bool          `json:"crashed"`        // It died in the test.
	Killed        bool          `json:"killed"`         // By a SIGKILL that gpuci did not send.
	Again         bool          `json:"again"`          // Another plugin wants the crashed test run again.
}

// listed is a test as a worker collected it. Memory, GPUs and Exclusive come from its marker.
type listed struct {
	Name        string       `json:"name"`
	File        string       `json:"file"`
	Groups      []string     `json:"groups"` // Tests with a group in common run in order, in one worker.
	Fixtures    []fixtureUse `json:"fixtures"`
	ReadsBudget bool         `json:"reads_budget"`

	Memory    *string `json:"memory"`
	GPUs      int     `json:"gpus"` // May be suite.AllCards.
	Exclusive bool    `json:"exclusive"`
}

// fixtureUse names one instance of a fixture that outlives a test.
type fixtureUse struct {
	Name    string `json:"name"`
	Session bool   `json:"session"`
}

// command is a message to the controller.
type command struct {
	Op     string            `json:"op"`
	Worker int               `json:"worker"`
	Text   string            `json:"text,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Jobs   int               `json:"jobs,omitempty"` // The default number of workers.

	Tests   []int   `json:"tests,omitempty"` // Positions in the listing.
	Budgets []int64 `json:"budgets,omitempty"`
	CardMiB int64   `json:"card_mib,omitempty"`
	OnGPU   bool    `json:"on_gpu,omitempty"` // Even short tests are worth a reading of their own.
	Halt    bool    `json:"halt,omitempty"`

	Notices  []string `json:"notices,omitempty"` // Shown even with -q.
	Summary  []string `json:"summary,omitempty"`
	BadInput bool     `json:"bad_input,omitempty"`
}

// link is the connection to the controller. One goroutine receives, and any may send.
type link struct {
	in  *json.Decoder
	mu  sync.Mutex
	out *json.Encoder
}

func newLink(r io.Reader, w io.Writer) *link {
	return &link{in: json.NewDecoder(r), out: json.NewEncoder(w)}
}

func (l *link) receive() (*event, error) {
	e := new(event)
	return e, l.in.Decode(e)
}

// send ignores failure: when the controller has gone, receive says so.
func (l *link) send(c command) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.out.Encode(c)
}
