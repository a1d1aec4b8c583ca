package finding

// Found in one process's environment.
var (
	BadValue           = Declare("bad-value")
	MissingVariable    = Declare("missing-variable")
	MisspeltVariable   = Declare("misspelt-variable")
	IgnoredVariable    = Declare("ignored-variable")
	CountMismatch      = Declare("count-mismatch")
	IndexOutOfRange    = Declare("index-out-of-range")
	EndpointNotListed  = Declare("endpoint-not-listed")
	EndpointMisplaced  = Declare("endpoint-misplaced")
	DuplicateAddress   = Declare("duplicate-address")
	SingleProcess      = Declare("single-process-fallback")
	NoSlurmStep        = Declare("no-slurm-step")
	NoVisibleDevice    = Declare("no-visible-device")
	UnknownDevice      = Declare("unknown-device")
	MIGInstances       = Declare("mig-instances")
	NetworkSetting     = Declare("network-setting")
	LocalRankNoDevice  = Declare("local-rank-beyond-devices")
	LoopbackAcrossHost = Declare("loopback-across-hosts")
)

// Found by comparing processes.
var (
	DuplicateRank      = Declare("duplicate-rank")
	DuplicateLocalRank = Declare("duplicate-local-rank")
	MissingRank        = Declare("missing-rank")
	WorldMismatch      = Declare("world-mismatch")
	MasterMismatch     = Declare("master-mismatch")
	EndpointsMismatch  = Declare("endpoints-mismatch")
	LauncherMismatch   = Declare("launcher-mismatch")
	NetworkMismatch    = Declare("network-mismatch")
	SharedGPU          = Declare("shared-gpu")
)

// Found by placing a job on its machines.
var (
	OrderRefused        = Declare("order-refused")
	TensorAcrossNodes   = Declare("tensor-crosses-nodes")
	TensorAcrossIslands = Declare("tensor-crosses-islands")
	SpansNUMA           = Declare("spans-numa")
	NoPeerAccess        = Declare("no-peer-access")
	PeerLimit           = Declare("peer-limit")
	UnexpectedLocalRank = Declare("unexpected-local-rank")
)
