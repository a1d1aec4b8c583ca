package finding

// Code names a kind of mistake. docs/topology-findings.md explains each.
type Code string

// Found in one process's environment.
const (
	BadValue           Code = "bad-value"
	MissingVariable    Code = "missing-variable"
	MisspeltVariable   Code = "misspelt-variable"
	IgnoredVariable    Code = "ignored-variable"
	CountMismatch      Code = "count-mismatch"
	IndexOutOfRange    Code = "index-out-of-range"
	EndpointNotListed  Code = "endpoint-not-listed"
	EndpointMisplaced  Code = "endpoint-misplaced"
	DuplicateAddress   Code = "duplicate-address"
	SingleProcess      Code = "single-process-fallback"
	NoSlurmStep        Code = "no-slurm-step"
	NoVisibleDevice    Code = "no-visible-device"
	LocalRankNoDevice  Code = "local-rank-beyond-devices"
	LoopbackAcrossHost Code = "loopback-across-hosts"
)

// Found by comparing processes.
const (
	DuplicateRank      Code = "duplicate-rank"
	DuplicateLocalRank Code = "duplicate-local-rank"
	MissingRank        Code = "missing-rank"
	WorldMismatch      Code = "world-mismatch"
	MasterMismatch     Code = "master-mismatch"
	EndpointsMismatch  Code = "endpoints-mismatch"
	LauncherMismatch   Code = "launcher-mismatch"
	SharedGPU          Code = "shared-gpu"
)

// Found by placing a job on its machines.
const (
	OrderRefused        Code = "order-refused"
	TensorAcrossNodes   Code = "tensor-crosses-nodes"
	TensorAcrossIslands Code = "tensor-crosses-islands"
	SpansNUMA           Code = "spans-numa"
	NoPeerAccess        Code = "no-peer-access"
	PeerLimit           Code = "peer-limit"
	UnexpectedLocalRank Code = "unexpected-local-rank"
)
