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

// applyTo copies a property into the test. Properties that do not bear on how it runs are ignored.
func (p ctestProperty) applyTo(t *Test) error {
	switch p.Name {
	case "WORKING_DIRECTORY":
		return p.into(&t.Dir)
	case "ENVIRONMENT":
		return p.into(&t.environment.set)
	case "ENVIRONMENT_MODIFICATION":
		return p.into(&t.environment.modify)
	case "REQUIRED_FILES":
		return p.into(&t.requiredFiles)
	case "DISABLED":
		return p.into(&t.Disabled)
	case "WILL_FAIL":
		return p.into(&t.criteria.willFail)
	case "DEPENDS":
		return p.into(&t.After)
	case "FIXTURES_SETUP":
		return p.into(&t.Fixtures.Setup)
	case "FIXTURES_CLEANUP":
		return p.into(&t.Fixtures.Cleanup)
	case "FIXTURES_REQUIRED":
		return p.into(&t.Fixtures.Required)
	case "RUN_SERIAL":
		return p.into(&t.Serial)
	case "RESOURCE_LOCK":
		return p.into(&t.Locks)
	case "PROCESSORS":
		return p.into(&t.Processors)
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
