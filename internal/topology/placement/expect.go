package placement

import (
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// Expectation is one column of a table of local ranks.
type Expectation struct {
	Kind  ranks.Kind
	Cells []Cell
}

// Cell is the local rank that one rank is expected to have.
type Cell struct{ Rank, Local int }

func (r *Result) checkExpected(table []Expectation) {
	for _, column := range table {
		var wrong []int
		var first Cell
		for _, cell := range column.Cells {
			if column.Kind.LocalRank(cell.Rank) != cell.Local {
				if wrong = append(wrong, cell.Rank); len(wrong) == 1 {
					first = cell
				}
			}
		}
		if len(wrong) > 0 {
			r.report(finding.Error, finding.UnexpectedLocalRank, "Check the framework, the order of its axes and the sizes against those the table was made for.",
				"rank %d has %s local rank %d, but the table expects %d; it differs for %s: %s",
				first.Rank, column.Kind.Name, column.Kind.LocalRank(first.Rank), first.Local, phrase.Plural(len(wrong), "rank"), finding.Numbers(wrong))
		}
	}
}

// OnlyRank returns one rank's row of a table.
func OnlyRank(table []Expectation, rank int) []Expectation {
	row := make([]Expectation, len(table))
	for i, column := range table {
		row[i] = Expectation{Kind: column.Kind, Cells: slices.DeleteFunc(slices.Clone(column.Cells), func(c Cell) bool { return c.Rank != rank })}
	}
	return row
}
