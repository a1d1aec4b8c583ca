package nvml

import "fmt"

// Return is nvmlReturn_t.
type Return int32

// The statuses that callers tell apart.
const (
	SUCCESS                         Return = 0
	ERROR_INVALID_ARGUMENT          Return = 2
	ERROR_NOT_SUPPORTED             Return = 3
	ERROR_NO_PERMISSION             Return = 4
	ERROR_NOT_FOUND                 Return = 6
	ERROR_INSUFFICIENT_SIZE         Return = 7
	ERROR_TIMEOUT                   Return = 10
	ERROR_LIBRARY_NOT_FOUND         Return = 12
	ERROR_FUNCTION_NOT_FOUND        Return = 13
	ERROR_GPU_IS_LOST               Return = 15
	ERROR_RESET_REQUIRED            Return = 16
	ERROR_ARGUMENT_VERSION_MISMATCH Return = 25
	ERROR_UNKNOWN                   Return = 999
)

var statusNames = map[Return]string{
	1: "uninitialized", 2: "invalid argument", 3: "not supported", 4: "no permission", 6: "not found",
	7: "insufficient size", 8: "insufficient power", 9: "driver not loaded", 10: "timeout", 15: "GPU is lost",
	16: "reset required", 17: "blocked by the operating system", 18: "driver and library versions differ", 999: "unknown error",
}

func (r Return) Error() string {
	if name, known := statusNames[r]; known {
		return name
	}
	return fmt.Sprintf("NVML status %d", int32(r))
}

// The enumerations of nvml.h.
type (
	EnableState         int32
	GpuP2PCapsIndex     int32
	GpuP2PStatus        int32
	GpuTopologyLevel    int32
	IntNvLinkDeviceType int32
)

// The constants of nvml.h.
const (
	AFFINITY_SCOPE_NODE                   = 0
	COMPUTEMODE_EXCLUSIVE_PROCESS         = 3
	COMPUTEMODE_PROHIBITED                = 2
	DEVICE_MIG_ENABLE                     = 1
	FEATURE_ENABLED                       = 1
	FI_DEV_GET_GPU_RECOVERY_ACTION        = 230
	MEMORY_ERROR_TYPE_UNCORRECTED         = 1
	NVLINK_DEVICE_TYPE_SWITCH             = 2
	NVLINK_MAX_LINKS                      = 36
	P2P_CAPS_INDEX_NVLINK                 = 2
	P2P_CAPS_INDEX_READ                   = 0
	P2P_STATUS_CHIPSET_NOT_SUPPORTED      = 1
	P2P_STATUS_DISABLED_BY_REGKEY         = 4
	P2P_STATUS_GPU_NOT_SUPPORTED          = 2
	P2P_STATUS_IOH_TOPOLOGY_NOT_SUPPORTED = 3
	P2P_STATUS_NOT_SUPPORTED              = 5
	P2P_STATUS_OK                         = 0
	TOPOLOGY_HOSTBRIDGE                   = 30
	TOPOLOGY_INTERNAL                     = 0
	TOPOLOGY_MULTIPLE                     = 20
	TOPOLOGY_NODE                         = 40
	TOPOLOGY_SINGLE                       = 10
	TOPOLOGY_SYSTEM                       = 50
	VOLATILE_ECC                          = 0
)

// The structures of nvml.h. Go lays them out as C does on 64-bit Windows.
type (
	// PciInfo is nvmlPciInfo_t.
	PciInfo struct {
		_                   [16]byte
		Domain, Bus, Device uint32
		_                   [40]byte
	}
	// Memory is nvmlMemory_t.
	Memory struct{ Total, Free, Used uint64 }
	// Memory_v2 is nvmlMemory_v2_t.
	Memory_v2 struct {
		Version                     uint32
		Total, Reserved, Free, Used uint64
	}
	// Utilization is nvmlUtilization_t.
	Utilization struct{ Gpu, Memory uint32 }

	fabricInfo struct {
		_      [16]byte
		status Return
		_      uint32
		state  uint8
	}
	fabricInfoV2 struct {
		version uint32
		fabricInfo
		healthMask uint32
	}
	fieldValue struct {
		id     uint32
		_      uint32
		_      [2]int64
		_      uint32
		status Return
		value  [8]byte
	}
)
