package cases

import (
	"fmt"
	"strings"

	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/topology/script"
)

func (p *play) check(e *script.Expect) {
	for _, outputs := range e.Outputs {
		p.compare(outputs.Line, outputs.Topic, p.newOutputs(outputs.Topic), outputs.Records, showRecord)
	}
	for _, key := range e.Keys {
		status := p.driver.Stage(key.Stage).Key(key.Key)
		differences := diffKey(status, key)
		if len(differences) == 0 {
			continue
		}
		if !status.Known {
			differences = append(differences, "the stage "+key.Stage+" has no state for this key")
		} else if status.LastError != "" {
			differences = append(differences, "its last error: "+status.LastError)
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
		line = max(line, want[at].Line) // A YAML alias has the line of its anchor, which is further up.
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
