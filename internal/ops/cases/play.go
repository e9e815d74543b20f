package cases

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/topology/script"
)

// play is one run of a case. It also stands in for the network, to answer the case's calls.
//
// An expectation is about what is new since the last one, so the play remembers how far it has compared.
type play struct {
	driver *processortest.Driver
	// line is where the current step is in the file.
	line     int
	failures []Failure

	// sent holds the case's own records. They do not count as outputs, even if their topic is a sink.
	sent map[origin]bool
	// checked is how many records of each sink have been compared.
	checked map[string]int
	// lettersChecked is how many dead letters of each stage have been compared.
	lettersChecked map[string]int
	// calls are those that the case still expects. The first of them has been made callsMade times.
	calls     []*script.Call
	callsMade int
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

// stopOrStart leaves out the stages that are already stopped or started. If all of them are, the case has a
// mistake, so they are passed on for the driver to report.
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
