// Package nvml is the seam between package gpu and the NVIDIA Management Library. It declares the
// part of go-nvml that gpuci uses, under go-nvml's names, and adds Exports and ListProcesses.
//
// On Linux the declarations are aliases of go-nvml's, which needs cgo. Another operating system
// declares the same names in a file of its own. Nothing here retries, times out or interprets.
package nvml
