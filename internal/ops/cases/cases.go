// Package cases plays a topology's YAML test cases through the real processor, with no broker.
package cases

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/script"
)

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
	borrowed map[string]string // the variables that came from the environment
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

// play is one run of a case.
type play struct {
	driver   *processortest.Driver
	line     int // of the current step
	failures []Failure

	sent           map[origin]bool // the case's own records, which are no outputs even if their topic is a sink
	checked        map[string]int  // the next offset of each sink
	lettersChecked map[string]int  // by stage
	calls          []*script.Call  // still to come
	callsMade      int             // of calls[0]
}

type origin struct {
	topic  string
	offset int64
}

func (p *play) fail(line int, message string, details ...string) {
	p.failures = append(p.failures, Failure{line, message, details})
}

func (p *play) run(c *script.Case) {
	for _, step := range c.Steps {
		p.line = step.Line
		if err := p.do(step); err != nil {
			p.fail(step.Line, err.Error())
		}
		if len(p.failures) > 0 {
			return
		}
	}
	p.checkLetters(p.line, nil)
	if len(p.calls) > 0 {
		p.fail(p.calls[0].Line, fmt.Sprintf("this call was made %d of %d times by the end of the case", p.callsMade, p.calls[0].Times))
	}
}

func (p *play) do(step *script.Step) error {
	switch {
	case step.Send != nil:
		return p.send(step.Send)
	case step.Restart:
		return p.driver.Restart()
	case step.Stop != nil:
		return p.stopOrStart(step.Stop, true)
	case step.Start != nil:
		return p.stopOrStart(step.Start, false)
	case step.Pause != "":
		return p.driver.Pause(step.Pause)
	case step.Resume != "":
		return p.driver.Resume(step.Resume)
	case step.Retry != nil:
		c := step.Retry
		return p.driver.Stage(c.Stage).RetryWith(c.Key, processortest.RetryFlags{Value: c.Value, NewKey: c.NewKey, Force: c.Force})
	case step.Skip != nil:
		return p.driver.Stage(step.Skip.Stage).Skip(step.Skip.Key)
	case step.Calls != nil:
		p.calls = append(p.calls, step.Calls...)
	case step.Expect != nil:
		p.check(step.Expect)
	default:
		return p.driver.Advance(step.Advance)
	}
	return nil
}

// stopOrStart leaves out the stages that are that way already, unless all of them are, which is a mistake.
func (p *play) stopOrStart(names []string, stop bool) error {
	do := (*processortest.Stage).Start
	if stop {
		do = (*processortest.Stage).Stop
	}
	toDo := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.driver.Stage(name).Stopped() == stop })
	if len(toDo) == 0 {
		toDo = names
	}
	for _, name := range toDo {
		if err := do(p.driver.Stage(name)); err != nil {
			return err
		}
	}
	return nil
}

// send lets each record take its whole effect before the next.
func (p *play) send(records []*processortest.Record) error {
	for _, r := range records {
		topic := cmp.Or(r.Topic, p.driver.Stages()[0].Sources()[0])
		p.sent[origin{topic, int64(len(p.driver.Topic(topic)))}] = true
		if err := p.driver.Send(*r); err != nil {
			return err
		}
	}
	return nil
}

func (p *play) check(e *script.Expect) {
	for _, outputs := range e.Outputs {
		p.compare(outputs.Line, outputs.Topic, p.newOutputs(outputs.Topic), outputs.Records, showRecord)
	}
	for _, key := range e.Keys {
		story := p.driver.Stage(key.Stage).Key(key.Key)
		differences := diffKey(story, key)
		if len(differences) == 0 {
			continue
		}
		if !story.Known {
			differences = append(differences, "the stage "+key.Stage+" has no state for this key")
		} else if story.LastError != "" {
			differences = append(differences, "its last error: "+story.LastError)
		}
		p.fail(key.Line, fmt.Sprintf("the key %q differs", key.Key), differences...)
	}
	p.checkLetters(e.LettersLine, e.Letters)
}

func (p *play) newOutputs(topic string) (records []processortest.Record) {
	all := p.driver.Topic(topic)
	for _, r := range all[p.checked[topic]:] {
		if !p.sent[origin{topic, r.Offset}] {
			records = append(records, r)
		}
	}
	p.checked[topic] = len(all)
	return records
}

func (p *play) checkLetters(line int, want []*script.Pattern) {
	var got []processortest.Record
	for _, stage := range p.driver.Stages() {
		all := stage.DeadLetters()
		for _, r := range all[p.lettersChecked[stage.Name()]:] {
			if own := string(header(r, "eosproc.stage")) == stage.Name(); own && !p.sent[origin{r.Topic, r.Offset}] {
				got = append(got, r)
			}
		}
		p.lettersChecked[stage.Name()] = len(all)
	}
	p.compare(line, "the dead letters", got, want, showLetter)
}

// compare reports the first record that differs, since one too many or too few shifts all after it.
func (p *play) compare(line int, of string, got []processortest.Record, want []*script.Pattern, show func(processortest.Record) string) {
	at, differences := 0, []string(nil)
	for ; at < min(len(got), len(want)); at++ {
		if differences = diffRecord(got[at], want[at], "value"); differences != nil {
			break
		}
	}
	var problems []string
	if differences != nil {
		problems = append(problems, fmt.Sprintf("record %d differs", at+1))
	}
	if len(got) != len(want) {
		problems = append(problems, fmt.Sprintf("the number of records is %d, want %d", len(got), len(want)))
	}
	if problems == nil {
		return
	}
	if at < len(want) {
		line = max(line, want[at].Line) // an alias has the line of its anchor, further up
	}
	p.fail(line, of+": "+strings.Join(problems, "; "), append(differences, listAround(got, at, show)...)...)
}

func listAround(records []processortest.Record, at int, show func(processortest.Record) string) (lines []string) {
	const context = 3
	for i := max(at-context, 0); i < min(at+context+1, len(records)); i++ {
		mark := " "
		if i == at {
			mark = ">"
		}
		lines = append(lines, fmt.Sprintf("%s %d: %s", mark, i+1, show(records[i])))
	}
	return lines
}
