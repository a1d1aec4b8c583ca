package measure

import (
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/health"
)

// attachMonitors finds each card in NVML. If mustCount is set, the user expects a number of cards,
// which only NVML can confirm, so a missing NVML is then an error.
func (r *run) attachMonitors(mustCount bool) {
	library, err := gpu.Open()
	if err == nil {
		r.report.Driver, _ = library.Version()
		r.nvmlCards, err = library.Cards()
	}
	if err != nil {
		r.noteNoNVML(err, mustCount)
		return
	}
	r.hasNVML = true
	for i, match := range r.cudaView().Match(r.nvmlCards) {
		if match != nil {
			r.report.Cards[i].Index = &match.Index
		}
		for _, c := range r.cards {
			if c.result == r.report.Cards[i] && match != nil && match.Err == nil {
				c.monitor.card, c.result.UUID = match, match.UUID
			}
		}
	}
}

// noteNoNVML lets a machine pass on its bandwidth alone if NVML is merely absent, as it is from some
// containers. An NVML that fails in another way is a sign of a sick machine.
func (r *run) noteNoNVML(err error, mustCount bool) {
	f := health.NVMLFailure(err)
	if errors.Is(err, gpu.ErrNoDriver) && !mustCount {
		r.progress.say("no likely causes or link ratings can be given: %v", err)
		f.Severity, f.Code = finding.Warning, finding.HealthUnknown
		f.Message = "the cards' health was not checked: " + f.Message
	}
	r.report.StartUp = append(r.report.StartUp, f)
}

func (r *run) cudaView() gpu.CUDAView {
	view := gpu.CUDAView{Chosen: r.Devices != nil}
	for _, card := range r.report.Cards {
		view.UUIDs = append(view.UUIDs, card.UUID)
	}
	return view
}

// surveyHealth follows the measurements, so that it sees the errors which they provoked.
func (r *run) surveyHealth() {
	if !r.hasNVML {
		return
	}
	machine := gpu.Survey(r.nvmlCards, r.cudaView())
	for _, state := range machine.Used() {
		for _, c := range r.cards {
			// A card that overheats under load may have cooled down by now.
			if c.monitor.card != nil && c.monitor.card.Index == state.Index && c.monitor.clockReasons != 0 {
				state.ClockReasons = (state.ClockReasons | c.monitor.clockReasons) &^ health.Idle
			}
		}
		if state.Error != "" && r.report.CardAt(state.Index) == nil {
			r.report.Lost = append(r.report.Lost, fmt.Sprintf("NVML's GPU %d: %s", state.Index, state.Error))
		}
	}
	r.report.Machine = machine
}
