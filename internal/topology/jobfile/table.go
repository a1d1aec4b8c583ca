package jobfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// Table is a table of expected local ranks. It maps each kind to a list with
// every rank's local rank, or to a mapping from some ranks to theirs.
type Table struct{ root value }

// LoadTable reads a table that has a file of its own.
func LoadTable(path string) (*Table, error) {
	root, err := readYAML(path)
	return &Table{root}, err
}

func (v value) tableOrPath() (*Table, error) {
	if !v.isScalar() {
		return &Table{v}, nil
	}
	path, err := v.file()
	if err != nil {
		return nil, err
	}
	return LoadTable(path)
}

// For reads the table as expectations of a layout. A nil table expects nothing.
func (t *Table) For(layout *ranks.Layout) ([]placement.Expectation, error) {
	if t == nil {
		return nil, nil
	}
	var columns []placement.Expectation
	err := t.root.each(func(name, column value) error {
		kind, err := layout.Kind(name.Value)
		if err != nil {
			return name.errorf("%w", err)
		}
		cells, err := column.cells(layout.World)
		columns = append(columns, placement.Expectation{Kind: kind, Cells: cells})
		return err
	})
	if err == nil && len(columns) == 0 {
		return nil, t.root.errorf("the table of expected local ranks is empty")
	}
	return columns, err
}

func (v value) cells(world int) ([]placement.Cell, error) {
	var cells []placement.Cell
	add := func(rank int, local value) error {
		n, err := local.index()
		cells = append(cells, placement.Cell{Rank: rank, Local: n})
		return err
	}
	if v.Kind == yaml.MappingNode && len(v.Content) > 0 {
		err := v.each(func(key, local value) error {
			rank, err := key.index()
			if err != nil || rank >= world {
				return key.errorf("%q is not a rank of a world of %d", key.Value, world)
			}
			return add(rank, local)
		})
		return cells, err
	}
	if v.Kind != yaml.SequenceNode || len(v.Content) != world {
		return nil, v.errorf("%s must list the local ranks of all %d ranks, not of %d, or map some ranks to theirs", v.name, world, len(v.Content))
	}
	for rank, local := range v.items() {
		if err := add(rank, local); err != nil {
			return nil, err
		}
	}
	return cells, nil
}
