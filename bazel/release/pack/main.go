// Command pack writes a .tar.gz, a .zip or a Python wheel whose bytes depend only on the names and
// contents of its files.
//
// Usage: pack OUTPUT [NAME SOURCE]...
//
// The name of OUTPUT chooses the format. A source that is given several times is stored once in a
// .tar.gz, and its other names are hard links; the other formats have no links, and hold copies.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args)%2 != 1 {
		return errors.New("usage: pack OUTPUT [NAME SOURCE]")
	}
	entries, err := read(args[1:])
	if err != nil {
		return err
	}
	write := writeZip
	switch filepath.Ext(args[0]) {
	case ".zip":
	case ".gz":
		write = writeTar
	case ".whl":
		if entries, err = asWheel(filepath.Base(args[0]), entries); err != nil {
			return err
		}
	default:
		return fmt.Errorf("%s is not named .tar.gz, .zip or .whl", args[0])
	}
	out, err := os.Create(args[0])
	if err != nil {
		return err
	}
	return errors.Join(write(out, entries), out.Close())
}

// read returns an entry for each pair of a name and a source, sorted by name.
func read(pairs []string) ([]entry, error) {
	sources := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		if other, ok := sources[pair[0]]; ok {
			return nil, fmt.Errorf("both %s and %s would be stored as %s", other, pair[1], pair[0])
		}
		sources[pair[0]] = pair[1]
	}
	var entries []entry
	firstOf := map[string]entry{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		if first, ok := firstOf[source]; ok {
			entries = append(entries, entry{name: name, content: first.content, sameAs: first.name})
			continue
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		firstOf[source] = entry{name: name, content: content}
		entries = append(entries, firstOf[source])
	}
	return entries, nil
}
