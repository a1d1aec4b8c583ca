package health

// NewFabric interprets the fields of NVML's nvmlGpuFabricInfo_t. The failure is the text of its
// status, which means something only once the registration has completed.
func NewFabric(state uint8, failure string, healthMask uint32) Fabric {
	fabric := Fabric{State: map[uint8]FabricState{1: FabricNotStarted, 2: FabricInProgress, 3: FabricCompleted}[state]}
	if fabric.State != FabricCompleted {
		return fabric
	}
	// The mask begins with four fields of two bits, in which 1 is true, 2 is false and 0 is unknown.
	// Four bits follow that number a mistake in the configuration, where 1 is none.
	const degradedBandwidth, routeRecovery, routeUnhealthy, timeoutRecovery, configuration = 0, 2, 4, 6, 8
	holds := func(shift int) bool { return healthMask>>shift&3 == 1 }
	fabric.Error, fabric.Recovering = failure, holds(routeRecovery) || holds(timeoutRecovery)
	if holds(degradedBandwidth) {
		fabric.Faults = append(fabric.Faults, "its bandwidth is degraded")
	}
	if holds(routeUnhealthy) {
		fabric.Faults = append(fabric.Faults, "a route is unhealthy")
	}
	if healthMask>>configuration&0xf > 1 {
		fabric.Faults = append(fabric.Faults, "its configuration is incorrect")
	}
	return fabric
}

// RecoveryAction words a value of NVML's nvmlDeviceGpuRecoveryAction_t, for GPU.Recovery.
func RecoveryAction(action uint32) string {
	switch action {
	case 0:
		return ""
	case 1, 4, 6:
		return "a GPU reset"
	case 2, 7:
		return "a reboot"
	case 3:
		return "an end to all peer-to-peer traffic"
	case 5:
		return "the recovery of its IMEX domain"
	}
	return "the recovery action that `nvidia-smi -q` shows"
}
