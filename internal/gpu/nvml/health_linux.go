package nvml

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// The constants of nvml.h that the health queries use.
//
//nolint:revive // They keep the header's names.
const (
	ERROR_INVALID_ARGUMENT         = nvml.ERROR_INVALID_ARGUMENT
	FI_DEV_GET_GPU_RECOVERY_ACTION = nvml.FI_DEV_GET_GPU_RECOVERY_ACTION
	MEMORY_ERROR_TYPE_UNCORRECTED  = nvml.MEMORY_ERROR_TYPE_UNCORRECTED
	VOLATILE_ECC                   = nvml.VOLATILE_ECC
)

// FabricInfo calls nvmlDeviceGetGpuFabricInfoV.
func FabricInfo(device Device) (Fabric, Return) {
	info, status := device.GetGpuFabricInfoV().V2()
	return Fabric{State: info.State, Status: Return(info.Status), HealthMask: info.HealthMask}, status
}

// OldFabricInfo calls nvmlDeviceGetGpuFabricInfo, which gives no health mask.
func OldFabricInfo(device Device) (Fabric, Return) {
	info, status := device.GetGpuFabricInfo()
	return Fabric{State: info.State, Status: Return(info.Status)}, status
}

// Field calls nvmlDeviceGetFieldValues for one field.
func Field(device Device, id uint32) ([8]byte, Return) {
	fields := []nvml.FieldValue{{FieldId: id}}
	if status := device.GetFieldValues(fields); status != SUCCESS {
		return [8]byte{}, status
	}
	return fields[0].Value, Return(fields[0].NvmlReturn)
}
