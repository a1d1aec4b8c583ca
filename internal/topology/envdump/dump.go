// Package envdump reads saved process environments: the output of env, env -0
// or export -p, /proc/PID/environ, and dotenv files.
//
// Dumps hold secrets, so no error quotes a value or a line. Nothing is
// expanded or run: $NAME in a value stays as it is.
package envdump

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

// Dump is one process's environment.
type Dump struct {
	Source string // where it came from, for messages
	Vars   map[string]string
}

// FromEntries makes a dump of NAME=VALUE entries, as os.Environ returns them.
func FromEntries(source string, entries []string) Dump {
	dump := Dump{Source: source, Vars: map[string]string{}}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			dump.Vars[name] = value
		}
	}
	return dump
}

// Parse reads a dump. Lines labelled with a task's number, as `srun --label`,
// `mpirun --tag-output`, `mpiexec -l` and `gpuci-topology launch` write them, give
// one dump for each task.
//
// In the output of env a value may go on for several lines, so a line that is no assignment
// is not always a mistake. The variables for which matters is true never span lines, so Parse
// is strict only about them. Its error is a *document.Error.
func Parse(path string, data []byte, matters func(name string) bool) ([]Dump, error) {
	text := string(document.Decode(data))
	if strings.Contains(text, "\x00") {
		return parseSeparated(path, text)
	}
	var lines []line
	for content := range strings.SplitSeq(text, "\n") {
		lines = append(lines, line{number: len(lines) + 1, text: content})
	}
	tasks := byTask(lines)
	if tasks == nil {
		vars, err := parseLines(path, lines, matters)
		return []Dump{{Source: path, Vars: vars}}, err
	}
	var dumps []Dump
	for _, task := range slices.Sorted(maps.Keys(tasks)) {
		vars, err := parseLines(path, tasks[task], matters)
		if err != nil {
			return nil, err
		}
		dumps = append(dumps, Dump{Source: path + "#" + strconv.Itoa(task), Vars: vars})
	}
	return dumps, nil
}

// Format refuses a long file that does not start like a dump.
var Format = document.Format{CheckStart: func(start []byte) error {
	for text := range strings.FieldsFuncSeq(string(start), func(c rune) bool { return c == '\n' || c == 0 }) {
		if assignment.MatchString(text[len(taskLabel.FindString(text)):]) {
			return nil
		}
	}
	return errNoVariables
}}

var errNoVariables = errors.New("no variables here: give the output of `env`, or a dotenv file")

func parseSeparated(path, text string) ([]Dump, error) {
	entries := strings.Split(text, "\x00")
	for i, entry := range entries {
		if strings.TrimSpace(entry) != "" && !strings.Contains(entry, "=") {
			return nil, document.Errorf(path, 1, "entry %d of this NUL-separated dump is not NAME=VALUE: the file is cut, or is no environment", i+1)
		}
	}
	dump := FromEntries(path, entries)
	if len(dump.Vars) == 0 {
		return nil, noVariables(path)
	}
	return []Dump{dump}, nil
}

func noVariables(path string) error {
	return &document.Error{Path: path, Line: 1, Err: errNoVariables}
}

type line struct {
	number int
	text   string
}

var taskLabel = regexp.MustCompile(`^(?: *(\d{1,9}): |\[(\d{1,9})\] |\[[^\],]*,(\d{1,9})\] ?<stdout>: ?)`)

// byTask sorts labelled lines by task, and drops the launcher's own lines. It
// returns nil unless the first assignment is labelled.
func byTask(lines []line) map[int][]line {
	var tasks map[int][]line
	for _, l := range lines {
		label := taskLabel.FindStringSubmatch(l.text)
		if label == nil {
			if tasks == nil && assignment.MatchString(l.text) {
				return nil
			}
			continue
		}
		if tasks == nil {
			tasks = map[int][]line{}
		}
		task, _ := strconv.Atoi(label[1] + label[2] + label[3])
		tasks[task] = append(tasks[task], line{number: l.number, text: l.text[len(label[0]):]})
	}
	return tasks
}
