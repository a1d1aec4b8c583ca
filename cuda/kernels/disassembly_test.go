package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bazelbuild/rules_go/go/runfiles"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var architectures = []string{"sm_70", "sm_80", "sm_90", "sm_100", "sm_120"}

// cuobjdump runs the toolkit's disassembler on the embedded image.
func cuobjdump(t *testing.T, args ...string) string {
	t.Helper()
	first, _, _ := strings.Cut(os.Getenv("DISASSEMBLER"), " ") // cuobjdump, then nvdisasm
	if first == "" && os.Getenv("TEST_SRCDIR") == "" {
		testenv.Skip(t, testenv.NeedsBazel, "for the fatbin and the toolkit")
	}
	tool, err := runfiles.Rlocation(first)
	if err != nil {
		t.Fatal(err)
	}
	image, err := Image()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "bandwidth.fatbin")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(tool, append(args, path)...)
	command.Env = append(os.Environ(), "NVDISASM_PATH="+filepath.Dir(tool))
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

var kernelName = regexp.MustCompile(`bandwidth_\w+`)

// sections cuts a listing into the text of each function, by "ARCHITECTURE NAME".
func sections(listing string) map[string]string {
	found := map[string]string{}
	for _, cubin := range strings.Split(listing, "\narch = ")[1:] {
		architecture, _, _ := strings.Cut(cubin, "\n")
		for _, function := range strings.Split(cubin, "Function ")[1:] {
			found[architecture+" "+kernelName.FindString(function)] = function
		}
	}
	return found
}

// tunable lists the kernels that the tuning pass chooses among.
func tunable() []Kernel {
	var all []Kernel
	for _, operation := range []string{"read", "write", "copy"} {
		for _, unroll := range Unrolls {
			all = append(all, Kernel{operation, 16, unroll, false}, Kernel{operation, 16, unroll, true})
		}
	}
	return all
}

func TestEveryKernelIsBuiltForEveryArchitectureWithoutSpills(t *testing.T) {
	names := []string{Fill, Verify}
	for _, kernel := range tunable() {
		names = append(names, kernel.Name())
	}
	for _, operation := range []string{"read", "write", "copy", "rread", "rwrite", "rcopy"} {
		for _, width := range []int{1, 4, 8, 16} {
			names = append(names, Kernel{Operation: operation, Width: width, Unroll: DefaultUnroll}.Name())
		}
	}
	usage := sections(cuobjdump(t, "--dump-resource-usage"))
	for _, architecture := range architectures {
		for _, name := range names {
			if got := usage[architecture+" "+name]; !strings.Contains(got, "STACK:0 SHARED:0 LOCAL:0 ") {
				t.Errorf("%s for %s is missing or spills: %q", name, architecture, got)
			}
		}
	}
	if listing := cuobjdump(t, "--list-ptx"); !strings.Contains(listing, ".ptx") {
		t.Errorf("there is no PTX for later cards: %q", listing)
	}
}

var instruction = regexp.MustCompile(`\b(LDG|STG|BRA|EXIT)\b[\w.]*`)

// longestRun returns the most 128-bit accesses of a kind with no other access or branch between.
func longestRun(code, opcode string) int {
	longest, run := 0, 0
	for _, op := range instruction.FindAllString(code, -1) {
		if run++; !strings.HasPrefix(op, opcode) || !slices.Contains(strings.Split(op, "."), "128") {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// The compiler may drop a load whose value is unused, narrow it, or move it behind a store. Any of
// those would leave the kernels correct and their rates wrong.
func TestTunedKernelsKeepWholeBatchesOf128BitAccessesInFlight(t *testing.T) {
	code := sections(cuobjdump(t, "--dump-sass"))
	opcodes := map[string][]string{"read": {"LDG"}, "write": {"STG"}, "copy": {"LDG", "STG"}}
	for _, architecture := range architectures {
		for _, kernel := range tunable() {
			for _, opcode := range opcodes[kernel.Operation] {
				if got := longestRun(code[architecture+" "+kernel.Name()], opcode); got != kernel.Unroll {
					t.Errorf("%s for %s has %d 128-bit %s in a row, want %d", kernel.Name(), architecture, got, opcode, kernel.Unroll)
				}
			}
		}
	}
}
