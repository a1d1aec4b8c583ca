package placement

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseDevices reads a value of CUDA_VISIBLE_DEVICES made of GPU numbers.
func ParseDevices(text string) ([]int, error) {
	var devices []int
	for entry := range strings.SplitSeq(strings.TrimPrefix(text, "CUDA_VISIBLE_DEVICES="), ",") {
		gpu, err := strconv.ParseUint(strings.TrimSpace(entry), 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%q is not a GPU number: write a list such as 0,3,1,2, numbered as in nvidia-smi", entry)
		}
		devices = append(devices, int(gpu))
	}
	return devices, nil
}

// Mask writes GPU numbers as a value of CUDA_VISIBLE_DEVICES.
func Mask(gpus []int) string {
	entries := make([]string, len(gpus))
	for i, gpu := range gpus {
		entries[i] = strconv.Itoa(gpu)
	}
	return strings.Join(entries, ",")
}
