package reset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/txn/edits"
	"github.com/eosproc/eosproc/txn/group"
)

// check fails for a request that cannot be carried out, even by force.
func (s *survey) check() error {
	if s.ClearState {
		return cmp.Or(s.checkTargets(), s.checkGroupTopic())
	}
	return cmp.Or(s.checkTargets(), s.checkKeptState())
}

func (s *survey) checkTargets() error {
	for _, source := range s.Sources {
		if _, exists := s.logs[source]; !exists {
			return fmt.Errorf("the source topic %s does not exist: create it, or correct the stage's source", source)
		}
	}
	for _, t := range s.To {
		if t.Topic != "" && !slices.Contains(s.Sources, t.Topic) {
			return fmt.Errorf("stage %s does not read %q; it reads %s", s.Name, t.Topic, strings.Join(s.Sources, ", "))
		}
		if count := len(s.logs[t.Topic].Ends); t.Partition != nil && int(*t.Partition) >= count {
			return fmt.Errorf("%s has no partition %d; its last is %d", t.Topic, *t.Partition, count-1)
		}
	}
	return nil
}

// checkKeptState fails for state that is gone, or that would be misread.
func (s *survey) checkKeptState() error {
	for _, c := range s.live {
		if name := s.Rules.Journal(); c.Journal != s.described.Topics[name].ID {
			return fmt.Errorf("%s was deleted or recreated, so it is unknown which task owns each stored key: use --clear-state", name)
		}
	}
	switch tasks := s.described.Widest(s.Sources); {
	case !s.hasJournal():
		return nil
	case s.stateIsLost():
		return fmt.Errorf("%s was deleted or recreated, so there is no state to keep: use --clear-state", s.Rules.Changelog())
	case tasks < s.earlier.Homes:
		return fmt.Errorf("the state is spread over %d tasks, but the widest source has only %d partitions: add partitions, or use --clear-state", s.earlier.Homes, tasks)
	}
	return edits.CheckMeaning(edits.MeaningOf(s.Rules), s.earlier.Meaning)
}

// checkGroupTopic fails if the group hands out the inbox's partitions, and the sources have shrunk below those.
func (s *survey) checkGroupTopic() error {
	if name := group.Topic(s.Stage.Stage); s.described.Topics[name].Partitions > s.described.Widest(s.Sources) {
		return fmt.Errorf("%s has more partitions than the widest source, so some tasks could never start: delete that topic, and run the reset again", name)
	}
	return nil
}
