package jobfile

import (
	"os"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// smallFile is the format of a job file, a table, a matrix or a hostfile. The
// limit leaves room for a table of a million ranks, and refuses a training log.
var smallFile = document.Format{MaxBytes: 64 * size.MiB}

// read returns a file's text and its name for messages. The path "-" is standard input.
func read(format document.Format, path string) (name string, text []byte, err error) {
	if path == "-" {
		text, err = format.ReadStream("stdin", os.Stdin)
		return "stdin", text, err
	}
	text, err = format.Read(path)
	return path, text, err
}

// AddMatrix reads saved nvidia-smi output, and merges it into known, which may be nil.
func AddMatrix(known *links.Matrix, path string) (*links.Matrix, error) {
	name, text, err := read(smallFile, path)
	if err != nil {
		return nil, err
	}
	matrix, err := links.Parse(name, text)
	if err != nil || known == nil {
		return matrix, err
	}
	if err := known.Merge(matrix); err != nil {
		return nil, &document.Error{Path: name, Err: err}
	}
	return known, nil
}

// LoadDumps reads the environment dumps of a job's processes.
func LoadDumps(paths []string) ([]envdump.Dump, error) {
	var all []envdump.Dump
	for _, path := range paths {
		name, text, err := read(envdump.Format, path)
		if err != nil {
			return nil, err
		}
		dumps, err := envdump.Parse(name, text, env.Matters)
		if err != nil {
			return nil, err
		}
		all = append(all, dumps...)
	}
	return all, nil
}
