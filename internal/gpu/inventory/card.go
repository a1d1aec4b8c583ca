// Package inventory describes GPUs without calling a driver, so that planners, reports and stored
// formats can share one model of a card. Package gpu fills it in from the live machine.
package inventory

// Card is a GPU, or one MIG instance of a GPU. Stored formats embed it, so its JSON names are fixed.
type Card struct {
	// Index is the GPU's place in PCI order. MIG instances share their GPU's.
	Index int    `json:"index"`
	UUID  string `json:"uuid"`
	Name  string `json:"name"`
	// CapacityMiB is what tests can allocate: the total less the driver's reserve. For an integrated
	// GPU it is most of the host's memory. It is 0 when unknown.
	CapacityMiB int64 `json:"capacity_mib"`
}
