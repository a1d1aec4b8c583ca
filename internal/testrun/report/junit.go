package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuci/gpuci/internal/testrun/suite"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitCounts
	Skipped    int             `xml:"skipped,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name       string           `xml:"name,attr"`
	Class      string           `xml:"classname,attr"`
	Time       string           `xml:"time,attr"`
	Properties *junitProperties `xml:"properties"`
	Flaky      *junitProblem    `xml:"flakyFailure"` // Maven's mark for a pass that followed a failure.
	Failure    *junitProblem    `xml:"failure"`
	Error      *junitProblem    `xml:"error"`
	Skipped    *junitProblem    `xml:"skipped"`
	SystemErr  string           `xml:"system-err,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Output  string `xml:",chardata"`
}

// JUnit renders the run as JUnit XML. A canceled test is an error there, not a skip, so that a run
// that was cut short never reads as green.
func (r *Run) JUnit() ([]byte, error) {
	s := junitSuite{
		junitCounts: junitCounts{Name: "gpuci", Tests: len(r.Tests), Time: fmt.Sprintf("%.3f", r.Seconds)},
		Timestamp:   r.Start.UTC().Format("2006-01-02T15:04:05"),
		Properties:  []junitProperty{{"source", r.Source}, {"machine", r.Machine.String()}},
	}
	for _, fault := range r.MachineFaults {
		s.Properties = append(s.Properties, junitProperty{"machine_fault", fault})
	}
	for i := range r.Tests {
		s.add(&r.Tests[i])
	}
	text, err := xml.MarshalIndent(junitSuites{junitCounts: s.junitCounts, Suite: s}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}

func (s *junitSuite) add(test *Result) {
	c := junitCase{Name: test.Name, Class: s.Name, Time: fmt.Sprintf("%.3f", test.Seconds()), SystemErr: strings.Join(test.remarks(), "\n")}
	problem := &junitProblem{Message: cmp.Or(test.Reason, string(test.Verdict))}
	if test.Confirmation != "" {
		c.Properties = &junitProperties{[]junitProperty{{"confirmation", string(test.Confirmation)}}}
	}
	switch verdict := test.Verdict; {
	case verdict == suite.Passed && test.Flaky:
		c.Flaky = &junitProblem{Message: test.EarlierFailure, Type: "flaky"}
	case verdict == suite.Passed:
	case verdict == suite.Skipped || verdict == suite.Disabled:
		c.Skipped = problem
		s.Skipped++
	case verdict.Failure():
		c.Failure, problem.Type, problem.Output = problem, string(verdict), uncolored(test.output())
		s.Failures++
	default:
		c.Error, problem.Type, problem.Output = problem, string(verdict), uncolored(test.output())
		s.Errors++
	}
	s.Cases = append(s.Cases, c)
}

var terminalEscape = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

func uncolored(output string) string { return terminalEscape.ReplaceAllString(output, "") }
