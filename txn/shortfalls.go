package txn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
)

// TopicFacts describe a topic that exists. Settings is empty if they could not be read.
type TopicFacts struct {
	Partitions int32
	Settings   map[string]string
}

// Shortfall is one way in which a topic is not what a stage needs.
type Shortfall struct {
	Topic string
	// Problem is set if the stage refuses to run. Otherwise it would mend the topic, if it may.
	Problem string
	// The remedy: create the topic, or else grow it to Partitions or give it Settings.
	Create     bool
	Partitions int32
	Settings   map[string]string
}

// Shortfalls applies the rules by which a stage provides and refuses its topics, and changes nothing.
func Shortfalls(planned *plan.Stage, existing map[string]TopicFacts) []Shortfall {
	s, ts := &stage{plan: planned, rules: planned.Rules}, &topics{byName: map[string]topic{}}
	for name, facts := range existing {
		ts.byName[name] = topic{partitions: facts.Partitions, configs: facts.Settings}
	}
	unread := func(name string) bool { return len(existing[name].Settings) == 0 }
	found := slices.DeleteFunc(s.refusals(ts), func(f Shortfall) bool { return unread(f.Topic) })
	for _, n := range s.needs(ts) {
		switch t, exists := ts.byName[n.name]; {
		case !exists:
			found = append(found, Shortfall{Topic: n.name, Create: true, Partitions: max(n.partitions, 1), Settings: n.settings()})
		case n.grows && t.partitions < n.partitions:
			found = append(found, Shortfall{Topic: n.name, Partitions: n.partitions})
		case n.lack(ts) != "" && !unread(n.name):
			found = append(found, Shortfall{Topic: n.name, Settings: map[string]string{configMaxBytes: n.configs[configMaxBytes]}})
		}
	}
	return found
}

// refusals lists the topics that would lose what the stage keeps in them.
func (s *stage) refusals(ts *topics) (found []Shortfall) {
	refuse := func(name string, settings map[string]string, format string, args ...any) {
		found = append(found, Shortfall{Topic: name, Problem: name + " " + fmt.Sprintf(format, args...), Settings: settings})
	}
	if policy := ts.byName[s.rules.Changelog()].configs[configCleanup]; policy != "compact" {
		refuse(s.rules.Changelog(), map[string]string{configCleanup: "compact"},
			"has cleanup.policy=%q, which would lose state: set it to compact", policy)
	}
	for _, name := range []string{s.rules.Inbox(), s.rules.Journal()} {
		t := ts.byName[name]
		if t.configs[configCleanup] != "delete" || t.number(configRetention) >= 0 || t.number(configRetentionBytes) >= 0 {
			refuse(name, map[string]string{configCleanup: "delete", configRetention: "-1", configRetentionBytes: "-1"},
				"would lose records: set its cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1")
		}
	}
	for _, name := range []string{s.rules.DeadLetter.Topic, s.rules.Journal()} {
		if limit := ts.byName[name].maxBytes(); limit < 2*core.Room {
			refuse(name, map[string]string{configMaxBytes: strconv.Itoa(createdMaxBytes)},
				"takes only %d bytes: raise its max.message.bytes to %d or more", limit, 2*core.Room)
		}
	}
	if name := s.rules.DeadLetter.Topic; strings.Contains(ts.byName[name].configs[configCleanup], "compact") {
		// It may be someone's table, which another policy would empty.
		refuse(name, nil, "is compacted, which would lose dead letters: give dead_letter.topic a topic with cleanup.policy=delete")
	}
	return found
}
