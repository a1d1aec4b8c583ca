package gpu

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// healthReader reads the state of one physical card.
type healthReader struct {
	card  *Device
	state health.GPU
}

// readHealth reads the state of the card, or of the card that holds this MIG instance. Of a card that
// the job does not use it reads only the links, to compare the job's cards with.
func (c *Device) readHealth(used bool) health.GPU {
	card := cmp.Or(c.parent, c)
	r := &healthReader{card: card, state: health.GPU{Card: card.Card, BusID: card.BusID, MIG: c.MIG, Used: used}}
	if card.Err != nil {
		r.state.Error = card.Err.Error()
		return r.state
	}
	r.nvlinks()
	r.state.PCIeLanes, _ = query(r, "nvmlDeviceGetCurrPcieLinkWidth", card.device.GetCurrPcieLinkWidth)
	r.state.MaxPCIeLanes, _ = query(r, "nvmlDeviceGetMaxPcieLinkWidth", card.device.GetMaxPcieLinkWidth)
	if used {
		r.clocks()
		r.memoryErrors()
		r.fabric()
		r.recoveryAction()
		r.state.ComputeProhibited = card.Prohibited()
	}
	// The card may have died since it was listed. A dead one fails even the simplest call.
	if r.state.Error == "" && len(r.state.Unread) > 0 {
		if _, err := card.Memory(); IsFailure(err) {
			r.state.Error = err.Error()
		}
	}
	return r.state
}

// query makes a call that a card need not support. Any other failure is tried once more, and then
// noted in the card's state.
func query[T any](r *healthReader, symbol string, function func() (T, nvml.Return)) (value T, ok bool) {
	if r.state.Error != "" {
		return value, false
	}
	// NVML calls the number of a link that the card does not have an invalid argument.
	absent := func(err error) bool {
		return errors.Is(err, ErrUnsupported) || errors.Is(err, nvml.ERROR_INVALID_ARGUMENT)
	}
	value, err := call(r.card.driver, symbol, function)
	if err != nil && !absent(err) {
		time.Sleep(10 * time.Millisecond)
		value, err = call(r.card.driver, symbol, function)
	}
	switch {
	case IsFailure(err):
		r.state.Error = err.Error()
	case err != nil && !absent(err):
		r.state.Unread = append(r.state.Unread, err.Error())
	}
	return value, err == nil
}

func (r *healthReader) nvlinks() {
	device, links := r.card.device, health.NVLinks{ToBusID: map[string]int{}}
	for link := 0; link < nvml.NVLINK_MAX_LINKS && len(r.state.Unread) == 0; link++ {
		state, exists := query(r, "nvmlDeviceGetNvLinkState", bind(device.GetNvLinkState, link))
		if !exists {
			continue
		}
		if state != nvml.FEATURE_ENABLED {
			links.Inactive++
			continue
		}
		links.Active++
		if kind, ok := query(r, "nvmlDeviceGetNvLinkRemoteDeviceType", bind(device.GetNvLinkRemoteDeviceType, link)); ok && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			links.ToSwitch++
		} else if pci, ok := query(r, "nvmlDeviceGetNvLinkRemotePciInfo", bind(device.GetNvLinkRemotePciInfo, link)); ok {
			links.ToBusID[fmt.Sprintf("%08X:%02X:%02X.0", pci.Domain, pci.Bus, pci.Device)]++
		}
	}
	switch {
	case len(r.state.Unread) > 0:
		r.state.NVLinks.Unknown = true
	case links.Active+links.Inactive > 0:
		r.state.NVLinks = links
	}
}

// bind fixes the argument of a go-nvml function.
func bind[T any](function func(int) (T, nvml.Return), argument int) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return function(argument) }
}

func (r *healthReader) clocks() {
	var err error
	if r.state.ClockReasons, err = r.card.ClockReasons(); err != nil {
		symbol, read := r.card.clockReasonsCall()
		mask, _ := query(r, symbol, read)
		r.state.ClockReasons = health.ClockReasons(mask)
	}
}

func (r *healthReader) memoryErrors() {
	device := r.card.device
	r.state.UncorrectedECC, _ = query(r, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) {
		return device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)
	})
	type remapping struct{ pending, failed bool }
	rows, _ := query(r, "nvmlDeviceGetRemappedRows", func() (remapping, nvml.Return) {
		_, _, pending, failed, status := device.GetRemappedRows()
		return remapping{pending, failed}, status
	})
	retiring, _ := query(r, "nvmlDeviceGetRetiredPagesPendingStatus", device.GetRetiredPagesPendingStatus)
	r.state.RemapPending, r.state.RemapFailed = rows.pending || retiring == nvml.FEATURE_ENABLED, rows.failed
}

func (r *healthReader) fabric() {
	device := r.card.device
	info, ok := query(r, "nvmlDeviceGetGpuFabricInfoV", func() (nvml.Fabric, nvml.Return) { return nvml.FabricInfo(device) })
	if !ok {
		info, _ = query(r, "nvmlDeviceGetGpuFabricInfo", func() (nvml.Fabric, nvml.Return) { return nvml.OldFabricInfo(device) })
	}
	var failure string
	if info.Status != nvml.SUCCESS {
		failure = info.Status.Error()
	}
	r.state.Fabric = health.NewFabric(info.State, failure, info.HealthMask)
}

func (r *healthReader) recoveryAction() {
	value, _ := query(r, "nvmlDeviceGetFieldValues", func() ([8]byte, nvml.Return) {
		return nvml.Field(r.card.device, nvml.FI_DEV_GET_GPU_RECOVERY_ACTION)
	})
	r.state.Recovery = health.RecoveryAction(binary.NativeEndian.Uint32(value[:]))
}
