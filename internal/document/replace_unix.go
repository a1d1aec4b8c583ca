//go:build unix

package document

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func replace(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

// Rename is os.Rename for a file that others may be reading, which matters only on Windows.
func Rename(from, to string) error { return os.Rename(from, to) }

// Remove is os.Remove for a file that others may be reading, which matters only on Windows.
func Remove(path string) error { return os.Remove(path) }

// Open is os.Open for a file that others may be replacing, which matters only on Windows.
func Open(path string) (*os.File, error) { return os.Open(path) }
