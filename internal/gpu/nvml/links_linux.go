package nvml

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// The types that describe links between cards.
//
//nolint:revive // They keep the names of go-nvml.
type (
	EnableState         = nvml.EnableState
	GpuP2PCapsIndex     = nvml.GpuP2PCapsIndex
	GpuP2PStatus        = nvml.GpuP2PStatus
	GpuTopologyLevel    = nvml.GpuTopologyLevel
	IntNvLinkDeviceType = nvml.IntNvLinkDeviceType
)

// The constants that describe links between cards.
//
//nolint:revive // They keep the names of nvml.h.
const (
	AFFINITY_SCOPE_NODE                   = nvml.AFFINITY_SCOPE_NODE
	FEATURE_ENABLED                       = nvml.FEATURE_ENABLED
	NVLINK_DEVICE_TYPE_SWITCH             = nvml.NVLINK_DEVICE_TYPE_SWITCH
	NVLINK_MAX_LINKS                      = nvml.NVLINK_MAX_LINKS
	P2P_CAPS_INDEX_NVLINK                 = nvml.P2P_CAPS_INDEX_NVLINK
	P2P_CAPS_INDEX_READ                   = nvml.P2P_CAPS_INDEX_READ
	P2P_STATUS_CHIPSET_NOT_SUPPORTED      = nvml.P2P_STATUS_CHIPSET_NOT_SUPPORTED
	P2P_STATUS_DISABLED_BY_REGKEY         = nvml.P2P_STATUS_DISABLED_BY_REGKEY
	P2P_STATUS_GPU_NOT_SUPPORTED          = nvml.P2P_STATUS_GPU_NOT_SUPPORTED
	P2P_STATUS_IOH_TOPOLOGY_NOT_SUPPORTED = nvml.P2P_STATUS_IOH_TOPOLOGY_NOT_SUPPORTED
	P2P_STATUS_NOT_SUPPORTED              = nvml.P2P_STATUS_NOT_SUPPORTED
	P2P_STATUS_OK                         = nvml.P2P_STATUS_OK
	TOPOLOGY_HOSTBRIDGE                   = nvml.TOPOLOGY_HOSTBRIDGE
	TOPOLOGY_INTERNAL                     = nvml.TOPOLOGY_INTERNAL
	TOPOLOGY_MULTIPLE                     = nvml.TOPOLOGY_MULTIPLE
	TOPOLOGY_NODE                         = nvml.TOPOLOGY_NODE
	TOPOLOGY_SINGLE                       = nvml.TOPOLOGY_SINGLE
	TOPOLOGY_SYSTEM                       = nvml.TOPOLOGY_SYSTEM
)
