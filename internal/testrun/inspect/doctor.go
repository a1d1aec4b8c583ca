package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// lockLimit bounds the wait for a ledger that a suspended job keeps locked.
const lockLimit = 5 * time.Second

// checkup gathers the doctor's lines.
type checkup struct {
	text   strings.Builder
	failed bool
	gVisor bool // it runs in that sandbox
}

func (c *checkup) line(level, topic, format string, args ...any) {
	fmt.Fprintf(&c.text, "%-8s %-12s %s\n", level, topic, fmt.Sprintf(format, args...))
}

func (c *checkup) ok(topic, format string, args ...any) { c.line("ok", topic, format, args...) }

func (c *checkup) warn(topic, format string, args ...any) { c.line("warning", topic, format, args...) }

func (c *checkup) fail(topic string, err error) {
	c.failed = true
	c.line("error", topic, "%v", err)
}

// Doctor writes one line for each check. Its error asks for exit.NoAnswer if the driver does not
// work, and for exit.No if something else would stop tests; warnings do not count.
func Doctor(ctx context.Context, out io.Writer, options execute.Options) error {
	return (&checkup{gVisor: process.InGVisor()}).run(ctx, out, options)
}

func (c *checkup) run(ctx context.Context, out io.Writer, options execute.Options) error {
	host := execute.Open(options)
	driverErr := c.driver(ctx, host, options.ResidentMiB)
	if driverErr != nil {
		c.fail("driver", driverErr)
	}
	c.ledger(ctx, &ledger.Ledger{Folder: options.StateDir})
	c.environment()
	c.bazel()
	_, err := io.WriteString(out, c.text.String())
	switch {
	case driverErr != nil:
		return errors.New("GPU tests cannot run without a working driver")
	case c.failed:
		return exit.With(exit.No, errors.New("GPU tests cannot run until the errors are mended"))
	}
	return err
}

func (c *checkup) driver(ctx context.Context, host *execute.Host, allowedMiB int64) error {
	cards, err := host.UsableCards()
	if err != nil {
		return err
	}
	version := host.DriverVersion()
	c.ok("driver", "version %s", cmp.Or(version, "unknown"))
	mask, masked := os.LookupEnv(gpu.MaskVariable)
	if entries := len(strings.Split(mask, ",")); masked && len(cards)+len(host.Faults()) < entries {
		c.warn("cards", "%s=%q gives the job %d: the list ends at the first entry that names no card, "+
			"and cards in the prohibited compute mode are left out", gpu.MaskVariable, mask, len(cards))
	}
	if len(cards) == 0 {
		c.fail("cards", errors.New("the job has no card"))
	}
	survey, _ := host.Survey(ctx) // The ledger has a check of its own.
	for _, card := range cards {
		c.ok("cards", "%v, %s", card, size.FormatMiB(card.CapacityMiB))
		if card.Integrated {
			c.ok("cards", "%v is integrated: a shared test reserves its budget and its host memory from that one pool", card)
		}
		if !host.Shareable(card) {
			c.warn("cards", "%v does not report its memory, or admits one process only: every test gets it whole", card)
		}
		if survey != nil {
			c.resident(card, survey.Memory[card.MemoryID()].OutsideMiB, allowedMiB)
		}
		if err := c.measurement(card, version); err != nil {
			return err
		}
	}
	for _, fault := range host.Faults() {
		err = errors.Join(err, fault)
	}
	return err
}

// resident says what other programs' memory means for tests that need the whole card.
func (c *checkup) resident(card *gpu.Device, mib, allowedMiB int64) {
	if mib <= cmp.Or(allowedMiB, ledger.DefaultResidentMiB(card.CapacityMiB)) {
		return
	}
	effect := "exclusive tests wait for that to go, and then give up, unless GPUCI_RESIDENT_MEMORY allows it"
	if allowedMiB == 0 && mib <= card.CapacityMiB/2 {
		effect = "if that stays, exclusive tests run beside it, unless they are known to need more than is left"
	}
	c.warn("cards", "%v has %s in use outside gpuci: %s", card, size.FormatMiB(mib), effect)
}

func (c *checkup) measurement(card *gpu.Device, version string) error {
	_, listErr := card.Processes()
	_, loadErr := card.Utilization()
	if gpu.IsFailure(listErr) || gpu.IsFailure(loadErr) {
		return cmp.Or(listErr, loadErr)
	}
	if card.CapacityMiB > 0 && !card.Integrated {
		c.ok("measurement", "GPU %d: a test alone is measured by the rise in device memory", card.Index)
	}
	switch {
	case listErr != nil && card.Integrated:
		c.warn("measurement", "GPU %d: there is no process list (%v), so no test is measured: give budgets by hand", card.Index, listErr)
	case card.Paged():
		c.warn("measurement", "GPU %d: under WDDM there is no memory by process, so only runs alone are measured", card.Index)
		c.warn("cards", "GPU %d: under WDDM a full card slows tests instead of failing them, and the desktop keeps part of its memory: "+
			"set the CUDA system memory fallback policy to \"Prefer No Sysmem Fallback\", or use TCC mode", card.Index)
	case listErr != nil:
		c.warn("measurement", "GPU %d: there is no process list (%v), so only runs alone are measured", card.Index, listErr)
	case c.gVisor:
		c.warn("measurement", "GPU %d: gVisor lists all of a sandbox's programs as one, so only runs alone are measured", card.Index)
	case sample.ListingOf(version, process.InPIDNamespace()) != sample.Full:
		c.warn("measurement", "GPU %d: drivers before 565 cannot tell tests apart in this PID namespace, so only runs alone are measured", card.Index)
	case sample.ListingOf(version, true) != sample.Full:
		c.warn("measurement", "GPU %d: a shared test is measured by the process list here, but not in a container or Bazel's sandbox, "+
			"which needs driver 565", card.Index)
	default:
		c.ok("measurement", "GPU %d: a shared test is measured by the process list", card.Index)
	}
	if loadErr != nil {
		c.warn("measurement", "GPU %d: there is no utilisation, so a busy test needs an override to be exclusive", card.Index)
	}
	return nil
}

// ledger takes a lease on a card that does not exist, which tries everything but disturbs nobody.
func (c *checkup) ledger(ctx context.Context, l *ledger.Ledger) {
	path := l.Path()
	held, err := l.Acquire(ctx, ledger.Request{Name: "doctor", Cards: []ledger.Candidate{{UUID: "doctor"}}}, ledger.Wait{Limit: lockLimit})
	if err != nil {
		c.fail("ledger", err)
		return
	}
	held.Release()
	c.ok("ledger", "%s can be written and locked", path)
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.Mode().Perm()&0o007 != 0o007:
		c.warn("ledger", "%s has mode %#o: the jobs of other users may be locked out", path, info.Mode().Perm())
	case info.Mode()&os.ModeSticky != 0:
		c.warn("ledger", "%s has the sticky bit, so a suspended job can stall the jobs of other users: use mode 0777", path)
	}
	if strings.HasPrefix(path+"/", "/tmp/") {
		c.warn("ledger", "Bazel's sandbox gives each test a /tmp of its own: choose a folder elsewhere")
	}
	if c.gVisor {
		c.warn("ledger", "gVisor keeps file locks private to each sandbox: give each sandbox cards and a ledger folder of its own")
	} else if slices.ContainsFunc([]string{"/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"}, exists) {
		c.warn("ledger", "this is a container: every container that uses these cards must mount the same host folder at %s", path)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *checkup) environment() {
	if off, err := execute.Disabled(); err != nil {
		c.fail("environment", err)
	} else if off {
		c.warn("environment", "%s is set: gpuci is off", execute.DisableVariable)
	}
	for _, setting := range execute.AllocatorSettings {
		name, wanted, _ := strings.Cut(setting, "=")
		if value, set := os.LookupEnv(name); set && !strings.EqualFold(value, wanted) {
			c.warn("environment", "%s=%q may let one test take most of a card; gpuci would set %s", name, value, wanted)
		}
	}
}

func (c *checkup) bazel() {
	here, _ := os.Getwd()
	workspace := bazel.WorkspaceRoot(cmp.Or(os.Getenv("BUILD_WORKING_DIRECTORY"), here))
	if workspace == "" {
		return
	}
	files := []string{"/etc/bazel.bazelrc", filepath.Join(workspace, ".bazelrc")}
	if home, err := os.UserHomeDir(); err == nil && home != workspace {
		files = append(files, filepath.Join(home, ".bazelrc"))
	}
	if _, err := exec.LookPath("zip"); err != nil {
		c.warn("bazel", "there is no zip program: before version 8, Bazel then fails wrapped tests unless given --nozip_undeclared_test_outputs")
	}
	traps := bazelrcTraps(workspace, files)
	for _, trap := range traps {
		c.warn("bazel", "%s", trap)
	}
	if len(traps) == 0 {
		c.ok("bazel", "no known trap in the rc files of %s", workspace)
	}
}
