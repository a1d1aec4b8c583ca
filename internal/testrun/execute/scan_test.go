package execute

import (
	"io"
	"strings"
	"testing"
)

func TestExhaustionIsRecognisedByItsForm(t *testing.T) {
	for _, line := range []string{
		"RuntimeError: CUDA error: out of memory", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB",
		"CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "RESOURCE_EXHAUSTED: failed", "ResourceExhaustedError",
		"CUBLAS_STATUS_ALLOC_FAILED", "CUDNN_STATUS_ALLOC_FAILED", "CUSOLVER_STATUS_ALLOC_FAILED", "CUSPARSE_STATUS_ALLOC_FAILED",
		"CUFFT_ALLOC_FAILED", "Out of memory allocating 1,024 bytes", "Triton Error [CUDA]: out of memory",
		"CUDA driver error: out of memory", "CUBLAS_STATUS_NOT_INITIALIZED", "Cuda failure 2 'out of memory'",
		"Failed to allocate memory for requested buffer", "cudaMalloc failed: out of memory",
		"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "Maximum pool size exceeded", "Error in memory profiling",
		"Free memory is less than desired GPU memory utilization",
		// No list names these.
		"VK_ERROR_OUT_OF_DEVICE_MEMORY", "CURAND_STATUS_ALLOCATION_FAILED", "NVJPEG: unable to allocate the workspace", "not enough free GPU memory",
	} {
		if FindExhaustion("test_conv ...\n"+line+"\n") == "" {
			t.Errorf("missed %q", line)
		}
	}
	for _, line := range []string{
		"test_out_of_memory PASSED", "[ RUN ] TestAllocFailure", "allocated 3 GiB of memory without error",
		"AssertionError: 1 != 2", "time limit exceeded", "CUDA_ERROR_NOT_INITIALIZED", "error: illegal memory access",
	} {
		for size := 1; size <= len(line); size += 7 {
			if got := scanInPieces(t, strings.Repeat(" ", 200)+line+strings.Repeat(" ", 200), size); got != "" {
				t.Errorf("in %q, %s", line, got)
			}
		}
	}
}

func scanInPieces(t *testing.T, text string, size int, extra ...string) string {
	t.Helper()
	s, passed := newScan(extra), new(strings.Builder)
	writer := s.through(passed)
	for start := 0; start < len(text); start += size {
		_, _ = io.WriteString(writer, text[start:min(len(text), start+size)])
	}
	if passed.String() != text {
		t.Fatalf("in pieces of %d, passed on %q", size, passed)
	}
	return s.found()
}

func TestAMessageIsFoundWhereverItIsSplit(t *testing.T) {
	own := "no room" + strings.Repeat(".", 3*reach)
	for message, want := range map[string]string{"CUBLAS_STATUS_ALLOC_FAILED": "CUBLAS_STATUS_ALLOC_FAIL", own: own} {
		text := strings.Repeat("x", 200) + " " + message + "\n"
		for size := 1; size <= len(text); size++ {
			if got := scanInPieces(t, text, size, own); !strings.Contains(got, want) {
				t.Fatalf("in pieces of %d: found %q", size, got)
			}
		}
	}
}

func TestStreamsAreNotJoinedAndAnEmptyMessageMatchesNothing(t *testing.T) {
	s := newScan([]string{""})
	_, _ = io.WriteString(s.through(nil), "CUDA out of")
	_, _ = io.WriteString(s.through(nil), " memory")
	if s.found() != "" {
		t.Errorf("found %q", s.found())
	}
}

func TestScanningTakesNoMemoryForEachWrite(t *testing.T) {
	writer, chunk := newScan(nil).through(nil), []byte(strings.Repeat("step 1: memory 3 GiB, loss 0.1\n", 1000))
	if count := testing.AllocsPerRun(20, func() { _, _ = writer.Write(chunk) }); count > 0 {
		t.Errorf("%v allocations for each write", count)
	}
}
