// Package cases plays a topology's YAML test cases through the real processor, with no broker.
//
// Read suite.go first. play.go runs the steps of one case, expect.go and diff.go compare the results with what it
// expects, and calls.go answers its calls.
package cases

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/script"
)

// Report sums up the cases that have run.
type Report struct {
	Passed int      `json:"passed"`
	Failed int      `json:"failed"`
	Cases  []Result `json:"cases"`
}

// Run plays the suites' cases that have only in their names, and shows each result as it comes.
func (r *Report) Run(ctx context.Context, suites []*Suite, only string, show func(Result)) error {
	for _, suite := range suites {
		for _, c := range suite.Cases {
			if !strings.Contains(c.Name, only) {
				continue
			}
			result, err := suite.Run(c)
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			r.add(result)
			show(result)
		}
	}
	return nil
}

func (r *Report) add(result Result) {
	if r.Cases = append(r.Cases, result); result.Passed {
		r.Passed++
	} else {
		r.Failed++
	}
}

// Result is how one case ended.
type Result struct {
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Name     string    `json:"name"`
	Passed   bool      `json:"passed"`
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is one expectation that was not met. Its text holds the users' bytes as they are.
type Failure struct {
	Line    int      `json:"line"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
}

// Suite is a file of cases, checked against its topology.
type Suite struct {
	*script.File
	topology string
	handlers []processor.Handler
	// borrowed holds the variables that came from the real environment, which failures must not show.
	borrowed map[string]string
}

// Load reads a file of cases. Its error is always topology.Problems.
func Load(path, topologyPath string, handlers []processor.Handler) (*Suite, error) {
	s := &Suite{topology: topologyPath, handlers: handlers, borrowed: map[string]string{}}
	var err error
	if s.File, err = script.Load(path, topologyPath, topology.Options{Handlers: handlers, Env: s.borrow}); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Suite) borrow(name string) (value string, set bool) {
	s.borrowed[name], set = os.LookupEnv(name)
	return s.borrowed[name], set
}

// Run plays one of the suite's cases, up to the first step that fails.
func (s *Suite) Run(c *script.Case) (Result, error) {
	p := &play{sent: map[origin]bool{}, checked: map[string]int{}, lettersChecked: map[string]int{}}
	var err error
	if p.driver, err = processortest.Load(s.topology, processortest.Options{Handlers: s.handlers, Env: s.Env, Transport: p}); err != nil {
		return Result{}, err
	}
	p.run(c)
	s.mask(p.failures)
	return Result{File: s.Path, Line: c.Line, Name: c.Name, Passed: len(p.failures) == 0, Failures: p.failures}, nil
}
