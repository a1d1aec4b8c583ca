package gpu

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestHardwareIsAnNVIDIADisplayControllerOrDeviceNode(t *testing.T) {
	pci := func(vendor, class string) fstest.MapFS {
		return fstest.MapFS{"sys/bus/pci/devices/a/vendor": {Data: []byte(vendor)}, "sys/bus/pci/devices/a/class": {Data: []byte(class)}}
	}
	for name, c := range map[string]struct {
		files fstest.MapFS
		want  bool
	}{
		"a card with no driver": {pci("0x10de\n", "0x030200\n"), true},
		"another maker's card":  {pci("0x8086\n", "0x030000\n"), false},
		"an NVIDIA bridge":      {pci("0x10de\n", "0x060400\n"), false},
		"a container":           {fstest.MapFS{"dev/nvidiactl": {}}, true},
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, c.files); err != nil {
			t.Fatal(err)
		}
		if got := hardwareUnder(root); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
