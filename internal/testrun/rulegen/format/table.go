package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// table describes the data in a generated program, which has one item a line. The program around
// the data is not read back.
type table struct {
	format      string // its name in --format
	first, last string // the lines around the data
	end         string // the file's last line, if that is not last
	// card and version capture a number; entry captures name, group, gpus and memory by name, and
	// may capture seconds.
	card, version, entry *regexp.Regexp
	filler               *regexp.Regexp // other lines that may stand among the data
	unquote              func(string) (string, error)
}

func (t table) decode(path string, data []byte) (*rules.Set, error) {
	set := rules.New()
	begun, past, number := false, false, 0
	for line := range strings.Lines(string(data)) {
		line, number = strings.TrimSpace(line), number+1
		switch {
		case !begun:
			begun = line == t.first
		case line == cmp.Or(t.end, t.last) && (past || t.end == ""):
			return set, nil
		case past || line == t.last:
			past = true
		default:
			if err := t.decodeLine(line, set); err != nil {
				return nil, &document.Error{Path: path, Line: number, Err: err}
			}
		}
	}
	if begun {
		return nil, document.Errorf(path, number, "the file is truncated: its last line should be %q", cmp.Or(t.end, t.last))
	}
	return nil, document.Errorf(path, 1, "this is not a whole file of --format %s", t.format)
}

func (t table) decodeLine(line string, set *rules.Set) error {
	if fields := t.entry.FindStringSubmatch(line); fields != nil {
		return t.decodeEntry(fields, set)
	}
	if fields := t.card.FindStringSubmatch(line); fields != nil {
		var err error
		set.CardMemoryMiB, err = strconv.ParseInt(fields[1], 10, 64)
		return err
	}
	if fields := t.version.FindStringSubmatch(line); fields != nil {
		if fields[1] != strconv.Itoa(document.Version) {
			return fmt.Errorf("format version %s is not one that this gpuci reads, which is version %d: upgrade gpuci", fields[1], document.Version)
		}
		return nil
	}
	if line == "" || line[0] == '#' || t.filler != nil && t.filler.MatchString(line) {
		return nil
	}
	return fmt.Errorf("malformed or truncated rule: %.80s", line)
}

func (t table) decodeEntry(fields []string, set *rules.Set) error {
	field := func(name string) string { return fields[t.entry.SubexpIndex(name)] }
	name, nameErr := t.unquote(field("name"))
	gpus, gpusErr := strconv.Atoi(field("gpus"))
	memory, memoryErr := strconv.ParseInt(field("memory"), 10, 64)
	rule := rules.Rule{Group: rules.Group(field("group")), GPUs: gpus, MemoryMiB: memory}
	var secondsErr error
	if t.entry.SubexpIndex("seconds") > 0 {
		rule.Seconds, secondsErr = strconv.ParseFloat(field("seconds"), 64)
	}
	if err := errors.Join(nameErr, gpusErr, memoryErr, secondsErr, rule.Check()); err != nil {
		return fmt.Errorf("test \"%s\": %w", field("name"), err)
	}
	set.Tests[name] = rule
	return nil
}

// linePattern compiles an expression for a whole line, in which a space stands for any white space.
func linePattern(expression string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(expression, " ", `\s*`) + "$")
}

// quotedName matches a name in double quotes, with backslash escapes.
const quotedName = `"(?P<name>(?:[^"\\]|\\.)*)"`
