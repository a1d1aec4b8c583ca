package suite

import (
	"encoding/json"
	"strings"
	"time"
)

type ctestProperty struct {
	Name  string
	Value json.RawMessage
}

// plainFields says where the properties go that need no conversion.
var plainFields = map[string]func(*Test) any{
	"WORKING_DIRECTORY":            func(t *Test) any { return &t.Dir },
	"ENVIRONMENT":                  func(t *Test) any { return &t.environment.set },
	"ENVIRONMENT_MODIFICATION":     func(t *Test) any { return &t.environment.modify },
	"REQUIRED_FILES":               func(t *Test) any { return &t.requiredFiles },
	"DISABLED":                     func(t *Test) any { return &t.Disabled },
	"WILL_FAIL":                    func(t *Test) any { return &t.criteria.willFail },
	"DEPENDS":                      func(t *Test) any { return &t.After },
	"FIXTURES_SETUP":               func(t *Test) any { return &t.Fixtures.Setup },
	"FIXTURES_CLEANUP":             func(t *Test) any { return &t.Fixtures.Cleanup },
	"FIXTURES_REQUIRED":            func(t *Test) any { return &t.Fixtures.Required },
	"RUN_SERIAL":                   func(t *Test) any { return &t.Serial },
	"RESOURCE_LOCK":                func(t *Test) any { return &t.Locks },
	"GENERATED_RESOURCE_SPEC_FILE": func(t *Test) any { return &t.generatedSpec },
	"PROCESSORS":                   func(t *Test) any { return &t.Processors },
}

// applyTo copies a property into the test. Properties that do not bear on how it runs are ignored.
func (p ctestProperty) applyTo(t *Test) error {
	if field := plainFields[p.Name]; field != nil {
		return p.into(field(t))
	}
	switch p.Name {
	case "PASS_REGULAR_EXPRESSION":
		return convert(p, &t.criteria.pass, compilePatterns)
	case "FAIL_REGULAR_EXPRESSION":
		return convert(p, &t.criteria.fail, compilePatterns)
	case "SKIP_REGULAR_EXPRESSION":
		return convert(p, &t.criteria.skip, compilePatterns)
	case "SKIP_RETURN_CODE":
		return convert(p, &t.criteria.skipCodes, func(code int) []int { return []int{code} })
	case "TIMEOUT":
		return convert(p, &t.Timeout, testTimeout)
	case "TIMEOUT_AFTER_MATCH":
		return convert(p, &t.Deadline, newDeadline)
	case "RESOURCE_GROUPS":
		var groups []resourceGroup
		err := p.into(&groups)
		t.setResourceGroups(groups)
		return err
	case "LABELS":
		err := p.into(&t.Labels)
		t.Cards = paddleCards(t.Labels)
		return err
	}
	return nil
}

func (p ctestProperty) into(field any) error { return json.Unmarshal(p.Value, field) }

func convert[From, To any](p ctestProperty, field *To, conversion func(From) To) error {
	var value From
	if err := p.into(&value); err != nil {
		return err
	}
	*field = conversion(value)
	return nil
}

// testTimeout reads TIMEOUT, where 0 lifts every limit and a negative number says nothing.
func testTimeout(seconds float64) time.Duration {
	if seconds == 0 {
		return NoTimeout
	}
	return duration(max(seconds, 0))
}

func duration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(seconds, century) * float64(time.Second))
}

func newDeadline(value struct {
	Regex   []string
	Timeout float64
}) *Deadline {
	return &Deadline{Limit: duration(value.Timeout), patterns: compilePatterns(value.Regex)}
}

// paddleCards reads Paddle's labels, which may carry a suffix, as in RUN_TYPE=DIST:NIGHTLY.
func paddleCards(labels []string) int {
	cards := 0
	for _, label := range labels {
		switch kind, _, _ := strings.Cut(label, ":"); kind {
		case "RUN_TYPE=EXCLUSIVE":
			return AllCards
		case "RUN_TYPE=DIST":
			cards = 2
		}
	}
	return cards
}
