package nvml

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Device is a card's handle. Each method GetX calls nvmlDeviceGetX, and has go-nvml's signature.
type Device = *device

type device struct{ handle uintptr }

func (d *device) text(symbol string) (string, Return) {
	var text [96]byte
	status := invoke(symbol, d.handle, uintptr(unsafe.Pointer(&text)), uintptr(len(text)))
	return windows.ByteSliceToString(text[:]), status
}

// modes calls a function that gives the current mode, and the one after the next restart.
func (d *device) modes(symbol string) (current, pending int, status Return) {
	var values [2]uint32
	status = invoke(symbol, d.handle, uintptr(unsafe.Pointer(&values[0])), uintptr(unsafe.Pointer(&values[1])))
	return int(values[0]), int(values[1]), status
}

// Pages reports whether Windows manages the card's memory, as it does under every driver model but TCC.
func Pages(d Device) (bool, Return) {
	const tcc = 1
	model, _, status := d.modes(newest("nvmlDeviceGetDriverModel"))
	return model != tcc, status
}

func (d *device) GetUUID() (string, Return) {
	return d.text("nvmlDeviceGetUUID")
}

func (d *device) GetName() (string, Return) {
	return d.text("nvmlDeviceGetName")
}

func (d *device) GetComputeMode() (int, Return) {
	return number("nvmlDeviceGetComputeMode", d.handle)
}

func (d *device) GetCurrPcieLinkGeneration() (int, Return) {
	return number("nvmlDeviceGetCurrPcieLinkGeneration", d.handle)
}

func (d *device) GetCurrPcieLinkWidth() (int, Return) {
	return number("nvmlDeviceGetCurrPcieLinkWidth", d.handle)
}

func (d *device) GetMaxPcieLinkGeneration() (int, Return) {
	return number("nvmlDeviceGetMaxPcieLinkGeneration", d.handle)
}

func (d *device) GetMaxPcieLinkWidth() (int, Return) {
	return number("nvmlDeviceGetMaxPcieLinkWidth", d.handle)
}

func (d *device) GetGpuInstanceId() (int, Return) {
	return number("nvmlDeviceGetGpuInstanceId", d.handle)
}

func (d *device) GetMaxMigDeviceCount() (int, Return) {
	return number("nvmlDeviceGetMaxMigDeviceCount", d.handle)
}

func (d *device) GetMemoryInfo() (Memory, Return) {
	return get[Memory]("nvmlDeviceGetMemoryInfo", d.handle)
}

func (d *device) GetUtilizationRates() (Utilization, Return) {
	return get[Utilization]("nvmlDeviceGetUtilizationRates", d.handle)
}

func (d *device) GetCurrentClocksEventReasons() (uint64, Return) {
	return get[uint64]("nvmlDeviceGetCurrentClocksEventReasons", d.handle)
}

func (d *device) GetCurrentClocksThrottleReasons() (uint64, Return) {
	return get[uint64]("nvmlDeviceGetCurrentClocksThrottleReasons", d.handle)
}

func (d *device) GetRetiredPagesPendingStatus() (EnableState, Return) {
	return get[EnableState]("nvmlDeviceGetRetiredPagesPendingStatus", d.handle)
}

func (d *device) GetMemoryInfo_v2() (Memory_v2, Return) {
	return fill(Memory_v2{Version: versioned[Memory_v2](2)}, "nvmlDeviceGetMemoryInfo_v2", d.handle)
}

func (d *device) GetPciInfo() (PciInfo, Return) {
	return get[PciInfo](newest("nvmlDeviceGetPciInfo"), d.handle)
}

func (d *device) GetMigMode() (current, pending int, status Return) {
	return d.modes("nvmlDeviceGetMigMode")
}

func (d *device) GetMigDeviceHandleByIndex(index int) (Device, Return) {
	handle, status := get[uintptr]("nvmlDeviceGetMigDeviceHandleByIndex", d.handle, uintptr(index))
	return &device{handle}, status
}

func (d *device) GetNvLinkState(link int) (EnableState, Return) {
	return get[EnableState]("nvmlDeviceGetNvLinkState", d.handle, uintptr(link))
}

func (d *device) GetNvLinkRemoteDeviceType(link int) (IntNvLinkDeviceType, Return) {
	return get[IntNvLinkDeviceType]("nvmlDeviceGetNvLinkRemoteDeviceType", d.handle, uintptr(link))
}

func (d *device) GetNvLinkRemotePciInfo(link int) (PciInfo, Return) {
	return get[PciInfo](newest("nvmlDeviceGetNvLinkRemotePciInfo"), d.handle, uintptr(link))
}

func (d *device) GetP2PStatus(other Device, capability GpuP2PCapsIndex) (GpuP2PStatus, Return) {
	return get[GpuP2PStatus]("nvmlDeviceGetP2PStatus", d.handle, other.handle, uintptr(capability))
}

func (d *device) GetTopologyCommonAncestor(other Device) (GpuTopologyLevel, Return) {
	return get[GpuTopologyLevel]("nvmlDeviceGetTopologyCommonAncestor", d.handle, other.handle)
}

func (d *device) GetTotalEccErrors(kind, counter int) (uint64, Return) {
	return get[uint64]("nvmlDeviceGetTotalEccErrors", d.handle, uintptr(kind), uintptr(counter))
}

func (d *device) GetRemappedRows() (corrected, uncorrected int, pending, failed bool, status Return) {
	var v [4]uint32
	status = invoke("nvmlDeviceGetRemappedRows", d.handle,
		uintptr(unsafe.Pointer(&v[0])), uintptr(unsafe.Pointer(&v[1])), uintptr(unsafe.Pointer(&v[2])), uintptr(unsafe.Pointer(&v[3])))
	return int(v[0]), int(v[1]), v[2] != 0, v[3] != 0, status
}

// NVML gives affinities on Linux only.

func (*device) GetCpuAffinity(int) ([]uint, Return) { return nil, ERROR_NOT_SUPPORTED }

func (*device) GetMemoryAffinity(int, int) ([]uint, Return) { return nil, ERROR_NOT_SUPPORTED }

// FabricInfo calls nvmlDeviceGetGpuFabricInfoV.
func FabricInfo(d Device) (Fabric, Return) {
	info, status := fill(fabricInfoV2{version: versioned[fabricInfoV2](2)}, "nvmlDeviceGetGpuFabricInfoV", d.handle)
	return Fabric{State: info.state, Status: info.status, HealthMask: info.healthMask}, status
}

// OldFabricInfo calls nvmlDeviceGetGpuFabricInfo, which gives no health mask.
func OldFabricInfo(d Device) (Fabric, Return) {
	info, status := get[fabricInfo]("nvmlDeviceGetGpuFabricInfo", d.handle)
	return Fabric{State: info.state, Status: info.status}, status
}

// Field calls nvmlDeviceGetFieldValues for one field.
func Field(d Device, id uint32) ([8]byte, Return) {
	field, status := fill(fieldValue{id: id}, "nvmlDeviceGetFieldValues", d.handle, 1)
	if status != SUCCESS {
		return [8]byte{}, status
	}
	return field.value, field.status
}
