package setup

import (
	"fmt"

	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/pacing"
	"github.com/eosproc/eosproc/txn/topics"
)

// usualCopies counts a record as it is fetched, as it is stored, and as it is sent.
const usualCopies = 3

// CopiesInATurn returns how many times its record's size a turn may take. Sinks that send the record as it is share its bytes.
func CopiesInATurn(stage *plan.Stage) int {
	copies := usualCopies
	for _, sink := range stage.Rules.Sinks {
		if sink.Value != nil && !sink.Value.IsValue() {
			copies++
		}
	}
	return copies
}

// Demand says what the stages need of `memory`, once they have created the topics that are not among the known ones.
// It leaves out a stage with too many partitions, as that has an error of its own.
func Demand(stages []*plan.Stage, known map[string]topics.Topic) (d pacing.Demand) {
	described := topics.Foresee(stages, known)
	for _, stage := range stages {
		if tasks := int(described.Widest(stage.Sources)); tasks <= limits.MaxTasks {
			d.Tasks += tasks
		}
		if bytes, cause := LargestTurn(stage, described); bytes > d.Turn {
			d.Turn, d.TurnOf = bytes, cause
		}
	}
	return d
}

// LargestTurn returns the bytes that a turn may take if its record is as large as the sources allow, and says why.
func LargestTurn(stage *plan.Stage, described *topics.Description) (bytes int, cause string) {
	record, source := 0, ""
	for _, name := range stage.Sources {
		if limit := described.Topics[name].MaxRecordBytes(); limit > record {
			record, source = limit, name
		}
	}
	cause = fmt.Sprintf("max.message.bytes of %s is %d", source, record+limits.Framing)
	if own := CopiesInATurn(stage) - usualCopies; own > 0 {
		cause += fmt.Sprintf(", and the stage %s has %d sinks with a `value` of their own", stage.Name, own)
	}
	return CopiesInATurn(stage) * record, cause
}
