package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

const (
	maxBytes = "max.message.bytes"
	// shortRetention is less than an outage over one night.
	shortRetention = 24 * time.Hour
)

func (e *exam) isWritten(name string) bool {
	return slices.ContainsFunc(e.plan.Stages, func(s *plan.Stage) bool { return slices.Contains(s.Rules.Written(), name) })
}

func (e *exam) shortfalls(stage *plan.Stage) []txn.Shortfall {
	facts := map[string]txn.TopicFacts{}
	for _, t := range e.existing(e.names...) {
		facts[t.name] = txn.TopicFacts{Partitions: int32(len(t.partitions)), Settings: t.settings}
	}
	return slices.DeleteFunc(txn.Shortfalls(stage, facts), func(s txn.Shortfall) bool { return s.Create && !e.topics[s.Topic].missing() })
}

func (e *exam) checkTopics(stage *plan.Stage) {
	for _, name := range stage.Sources {
		if e.topics[name].missing() && !e.isWritten(name) {
			e.add(Topics, Fault, name, "the source does not exist", "correct its name in the topology, or create it", e.creation(name, 12, nil))
		}
	}
	for _, s := range e.shortfalls(stage) {
		e.reportShortfall(s)
	}
	for _, source := range e.existing(stage.Sources...) {
		if len(source.partitions) > txn.MaxTasks {
			e.add(Topics, Fault, source.name, fmt.Sprintf("it has more than the %d partitions that a stage takes, so the stage refuses to run", txn.MaxTasks),
				"send its records to a topic with fewer, and read that")
		}
		e.checkSourceSettings(stage, source)
		e.checkRoom(stage, source)
	}
}

func (e *exam) creation(name string, partitions int32, settings map[string]string) string {
	usual, _ := e.usualReplicas(name)
	replicas := max(usual, e.defaultReplicas, min(len(e.brokers), soundReplicas))
	args := []string{"--create", "--topic", name, "--partitions", fmt.Sprint(partitions), "--replication-factor", fmt.Sprint(replicas)}
	for _, setting := range append(pairs(settings), fmt.Sprint(minInsync, "=", min(replicas, soundInsync))) {
		args = append(args, "--config", setting)
	}
	return e.tool("topics", args...)
}

func (e *exam) reportShortfall(s txn.Shortfall) {
	const unmended = ", and kafka.create_topics is false"
	switch {
	case s.Problem != "":
		check := CleanupPolicy
		if s.Settings[maxBytes] != "" {
			check = SizeLimits
		}
		problem, fix, _ := strings.Cut(strings.TrimPrefix(s.Problem, s.Topic+" "), ": ")
		if problem = "it " + problem + ", so the stage refuses to run"; len(s.Settings) == 0 {
			e.add(check, Fault, s.Topic, problem, fix)
		} else {
			e.advise(check, Fault, s.Topic, s.Topic, problem, e.setting(s.Topic, fix, pairs(s.Settings)...))
		}
	case e.plan.Cluster.CreateTopics:
		if !s.Create && s.Partitions == 0 {
			e.advise(SizeLimits, Warning, s.Topic, s.Topic, "it has no room for the largest input",
				e.setting(s.Topic, "let `eosproc run` raise its limit, or do it now", pairs(s.Settings)...))
		}
	case s.Create:
		e.add(Topics, Fault, s.Topic, "it does not exist"+unmended, "create it", e.creation(s.Topic, s.Partitions, s.Settings))
	case s.Partitions > 0:
		e.add(Topics, Fault, s.Topic, "it has fewer partitions than the stage has tasks"+unmended, "add partitions",
			e.tool("topics", "--alter", "--topic", s.Topic, "--partitions", fmt.Sprint(s.Partitions)))
	default:
		e.advise(SizeLimits, Fault, s.Topic, s.Topic, "it has no room for the largest input"+unmended, e.setting(s.Topic, "raise its limit", pairs(s.Settings)...))
	}
}

// checkRoom looks at the topics that get copies of a source's records.
func (e *exam) checkRoom(stage *plan.Stage, source *topic) {
	largest, _ := source.settings.number(maxBytes)
	check := func(name, consequence string) {
		if limit, known := e.topics[name].settings.number(maxBytes); known && limit < largest {
			e.advise(SizeLimits, Warning, name, name, fmt.Sprintf("it takes less than the %d bytes of %s, so %s", largest, source.name, consequence),
				e.setting(name, "raise its limit", fmt.Sprint(maxBytes, "=", largest)))
		}
	}
	for _, sink := range stage.Rules.AllSinks() {
		if sink.Value == nil {
			check(sink.Topic, "a large record would park its key")
		}
	}
	check(stage.Rules.DeadLetter.Topic, "a large dead letter would come without its record")
}

func (e *exam) checkSourceSettings(stage *plan.Stage, source *topic) {
	if strings.Contains(source.settings["cleanup.policy"], "compact") && stage.Rules.Order.Latest == nil {
		e.add(CleanupPolicy, Warning, source.name, "the source is compacted, so a key's older events may be removed before the stage reads them",
			"use `order: {latest: ...}` if only a key's newest record matters; if every event does, read a topic that is not compacted")
	}
	if kept, expires := source.retention(); expires && kept < shortRetention {
		e.advise(Retention, Warning, source.name, source.name, fmt.Sprintf("records are kept for only %v, so a longer outage loses input", kept),
			e.setting(source.name, "keep them for longer than any outage", "retention.ms=604800000"))
	}
}

func (t *topic) retention() (kept time.Duration, expires bool) {
	const century = 100 * 365 * 24 * time.Hour // some write the largest number for "for ever"
	millis, known := t.settings.number("retention.ms")
	return time.Duration(min(millis, century.Milliseconds())) * time.Millisecond,
		known && millis >= 0 && strings.Contains(t.settings["cleanup.policy"], "delete")
}
