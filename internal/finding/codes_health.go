package finding

// Found by comparing a machine with what it should have.
var (
	NoDriver      = Declare("no-driver")
	CUDAStart     = Declare("cuda-start")
	GPULost       = Declare("gpu-lost")
	MissingGPU    = Declare("missing-gpu")
	UnexpectedGPU = Declare("unexpected-gpu")
	NVLinkDown    = Declare("nvlink-down")
	PCIeNarrow    = Declare("pcie-narrow")
)

// Found in what the driver says of one card.
var (
	HardwareSlowdown  = Declare("hardware-slowdown")
	ThermalSlowdown   = Declare("thermal-slowdown")
	UncorrectedECC    = Declare("uncorrected-ecc")
	RemapPending      = Declare("remap-pending")
	RemapFailed       = Declare("remap-failed")
	ResetRequired     = Declare("reset-required")
	FabricNotReady    = Declare("fabric-not-ready")
	FabricDegraded    = Declare("fabric-degraded")
	ComputeProhibited = Declare("compute-prohibited")
	HealthUnknown     = Declare("health-unknown")
)

// Found by the bandwidth test.
var (
	LowBandwidth = Declare("low-bandwidth")
	SlowMemory   = Declare("slow-memory")
	SlowLink     = Declare("slow-link")
	WrongData    = Declare("wrong-data")
	PeerCopyHang = Declare("peer-copy-hang")
	UnclearRate  = Declare("unclear-rate")
	NotMeasured  = Declare("not-measured")
)
