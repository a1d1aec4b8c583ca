package format

import (
	"cmp"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// AssumedCardMiB stands in for a card whose size the profile does not give.
const AssumedCardMiB = 16 << 10

// paddleFiller starts every expression, because an empty one would match all tests.
const paddleFiller = "^job$"

// Paddle is the line that Paddle's CI scripts cut at semicolons: a CTest regular expression for
// the cpu tests, one for each class of shared tests, and one for all other tests.
type Paddle struct {
	// Classes says how many tests of each shared class run on a card at once, most first.
	Classes []int
}

// Render implements Format.
func (p Paddle) Render(set *rules.Set) ([]byte, error) {
	fields := make([][]string, len(p.Classes)+2)
	for i := range fields {
		fields[i] = []string{paddleFiller}
	}
	for _, name := range sortedNames(set) {
		i := p.field(set.Tests[name], set)
		fields[i] = append(fields[i], paddleExpression(name))
	}
	joined := make([]string, len(fields))
	for i, expressions := range fields {
		joined[i] = strings.Join(expressions, "|")
	}
	return []byte(strings.Join(joined, ";") + "\n"), nil
}

func (p Paddle) field(rule rules.Rule, set *rules.Set) int {
	if rule.Group == rules.CPU {
		return 0
	}
	for i := range p.Classes {
		if rule.Group == rules.Shared && rule.MemoryMiB <= p.limit(i+1, set) {
			return i + 1
		}
	}
	return len(p.Classes) + 1
}

// limit returns the largest budget that fits a field other than the last.
func (p Paddle) limit(field int, set *rules.Set) int64 {
	if field == 0 {
		return 0
	}
	return cmp.Or(set.CardMemoryMiB, AssumedCardMiB) / int64(p.Classes[field-1])
}

// paddleExpression matches a name. The scripts split at semicolons and spaces, and CTest has no
// numeric escapes, so those characters become a class of all that cannot be written.
func paddleExpression(name string) string {
	expression := []byte{'^'}
	for _, b := range []byte(name) {
		switch {
		case b == ';' || b <= ' ':
			expression = append(expression, "[^!-:<-~]"...)
		case strings.IndexByte(`\^$.[]|()?*+{}`, b) >= 0:
			expression = append(expression, '\\', b)
		default:
			expression = append(expression, b)
		}
	}
	return string(append(expression, '$'))
}

// Decode implements Format. The file keeps only classes, so a test's rule in force is taken to be
// the one in its class that is nearest to its fresh rule.
func (p Paddle) Decode(path string, data []byte, fresh *rules.Set) (*rules.Set, error) {
	fields := strings.Split(strings.TrimSpace(string(data)), ";")
	line := document.LineAt(data, int64(len(data)-len(strings.TrimLeft(string(data), " \t\n"))))
	if len(fields) != len(p.Classes)+2 {
		return nil, document.Errorf(path, line, "expected %d expressions between semicolons, not %d", len(p.Classes)+2, len(fields))
	}
	fieldOf := map[string]int{}
	for i, field := range fields {
		if field = strings.TrimSpace(field); !strings.HasPrefix(field, paddleFiller) || !strings.HasSuffix(field, "$") {
			return nil, document.Errorf(path, line, "expression %d is malformed or truncated", i+1)
		}
		for name := range strings.SplitSeq(field[1:len(field)-1], "$|^") {
			fieldOf["^"+name+"$"] = i
		}
	}
	set := rules.New()
	set.CardMemoryMiB = fresh.CardMemoryMiB
	for name, rule := range fresh.Tests {
		if field, ok := fieldOf[paddleExpression(name)]; ok {
			set.Tests[name] = p.nearest(rule, field, fresh)
		}
	}
	return set, nil
}

func (p Paddle) nearest(fresh rules.Rule, field int, set *rules.Set) rules.Rule {
	if field == 0 {
		return rules.Rule{Group: rules.CPU}
	}
	rule := rules.Rule{Group: rules.Shared, GPUs: max(1, fresh.GPUs), MemoryMiB: max(fresh.MemoryMiB, fresh.PeakMiB)}
	floor := p.limit(field-1, set) + 1
	if field <= len(p.Classes) {
		rule.MemoryMiB = min(max(rule.MemoryMiB, floor), p.limit(field, set))
		return rule
	}
	if fresh.Group == rules.Shared && 3*fresh.MemoryMiB > 2*floor {
		rule.MemoryMiB = max(rule.MemoryMiB, floor) // it is here for its size
		return rule
	}
	return rules.Rule{Group: rules.Exclusive, GPUs: fresh.GPUs}
}

// oneNameALine lays the line out for a diff.
func oneNameALine(text string) string {
	return strings.NewReplacer("$|^", "$\n^", ";", "\n;\n").Replace(text)
}
