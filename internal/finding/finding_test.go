package finding

import "testing"

func TestNumbers(t *testing.T) {
	for _, c := range [][2]string{
		{Numbers([]int{12, 0, 1, 2, 3, 8}), "0-3, 8, 12"},
		{Numbers([]int{0, 2, 4, 6, 8, 10, 12, 14, 16, 17}), "0, 2, 4, 6, 8, 10, 12, 14 and 2 more"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestOnlyErrorsFailUnlessStrict(t *testing.T) {
	warned, failed := List{{Severity: Warning}}, List{{Severity: Warning}, {Severity: Error}}
	if List(nil).Fails(true) || warned.Fails(false) || !warned.Fails(true) || !failed.Fails(false) {
		t.Error("a verdict is wrong")
	}
	if got := failed.Sorted(); got[0].Severity != Error || List(nil).Sorted() == nil {
		t.Errorf("sorted as %v", got)
	}
}
