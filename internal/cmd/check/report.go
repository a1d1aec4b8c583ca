package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/bench/platform"
	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/live"
)

// report is the result of a check. Its JSON names are fixed, and bandwidth.ReadBaseline reads it.
type report struct {
	Version   int               `json:"version"`
	Tool      string            `json:"gpuci_version"`
	Host      string            `json:"host,omitempty"`
	Driver    string            `json:"driver_version,omitempty"`
	Verdict   bandwidth.Verdict `json:"verdict"`
	Findings  finding.List      `json:"findings"`
	Silenced  finding.List      `json:"silenced"`
	Process   *env.Process      `json:"process"`
	Machine   *health.Machine   `json:"machine,omitempty"`
	Bandwidth *bandwidth.Report `json:"bandwidth,omitempty"`

	ofMachine, ofEnvironment finding.List
}

// inspect reads and judges the cards and the environment. A driver that does not start is a
// finding like any other, and the rest is still checked.
func inspect(expected health.Expected) *report {
	r := &report{Version: document.Version, Tool: exit.Version}
	r.Host, _ = os.Hostname() // The name only labels the output.
	devices, nvmlErr := r.listCards()
	job := live.Check(cardsOf(devices))
	r.Process, r.ofEnvironment = job.Processes[0], job.Findings

	uuids, cudaErr := platform.StartCUDA()
	if cudaErr != nil && !maskExplains(devices, job.Findings) {
		r.ofMachine = append(r.ofMachine, health.CUDAFailure(cudaErr))
	}
	if nvmlErr != nil {
		r.ofMachine = slices.Insert(r.ofMachine, 0, health.NVMLFailure(nvmlErr))
		return r
	}
	r.Machine = gpu.Survey(devices, gpu.CUDAView{UUIDs: uuids})
	r.ofMachine = append(r.ofMachine, health.Judge(r.Machine, expected)...)
	return r
}

// maskExplains reports whether the findings already account for CUDA's failure to start, because the
// device mask allows no card. A warning is enough only for a mask that hides the cards on purpose.
func maskExplains(devices []*gpu.Device, findings finding.List) bool {
	onPurpose := env.HidesEveryGPU(os.Getenv(gpu.MaskVariable))
	return len(devices) > 0 && len(gpu.Allowed(devices)) == 0 && slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Variable == gpu.MaskVariable && (f.Severity == finding.Error || onPurpose)
	})
}

func (r *report) listCards() ([]*gpu.Device, error) {
	driver, err := gpu.Open()
	if err != nil {
		return nil, err
	}
	r.Driver, _ = driver.Version()
	return driver.Cards()
}

func cardsOf(devices []*gpu.Device) (cards []inventory.Card) {
	for _, device := range devices {
		cards = append(cards, device.Card)
	}
	return cards
}

// measure runs the bench. The bench judges the cards' health again, after a load, so its findings
// replace the earlier ones. It only warns of a missing NVML, so that error is kept.
func (r *report) measure(ctx context.Context, options bandwidth.Options) (err error) {
	if r.Bandwidth, err = platform.Measure(ctx, options); err != nil {
		return err
	}
	isNoDriver := func(f finding.Finding) bool { return f.Code == finding.NoDriver }
	findings := r.Bandwidth.Shared()
	if i := slices.IndexFunc(r.ofMachine, isNoDriver); i >= 0 && !slices.ContainsFunc(findings, isNoDriver) {
		findings = append(findings, r.ofMachine[i])
	}
	r.Machine, r.ofMachine = r.Bandwidth.Machine, findings
	return nil
}

func (r *report) allFindings() finding.List { return slices.Concat(r.ofMachine, r.ofEnvironment) }

// write prints the report in one piece, so that the lines of several ranks do not mix.
func (r *report) write(out io.Writer, all finding.List, asJSON, colour bool) error {
	if asJSON {
		data, err := document.Marshal(r)
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	}
	printer := finding.Printer{Colour: colour}
	text := printer.AllWell(r.summary(), all)
	if len(r.Findings) > 0 {
		text = printer.Text(all) + r.summary() + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// summary is the last line. It names the host, because a job's log holds the lines of many.
func (r *report) summary() string {
	line := fmt.Sprintf("%s: %s", phrase.Printable(cmp.Or(r.Host, "this machine")), r.Verdict)
	if r.Machine == nil {
		return line + "."
	}
	cards := phrase.Plural(len(r.Machine.GPUs), "GPU")
	if used := len(r.Machine.Used()); used < len(r.Machine.GPUs) {
		cards = fmt.Sprintf("%d of %s", used, cards)
	}
	checked := " and the environment"
	if r.Bandwidth != nil {
		checked = ", their bandwidth" + checked
	}
	return fmt.Sprintf("%s. Checked %s%s.", line, cards, checked)
}
