package nvml

// Fabric holds what every version of nvmlGpuFabricInfo_t says of a card's health.
type Fabric struct {
	State      uint8
	Status     Return
	HealthMask uint32
}
