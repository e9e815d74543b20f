package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/printable"
)

// These are the least that let a commit survive the loss of a broker, with the stage still running.
const (
	soundReplicas = 3
	soundInsync   = 2
)

const (
	uncleanElection = "unclean.leader.election.enable"
	minInsync       = "min.insync.replicas"
)

// durabilityCheck asks whether a commit survives the loss of a broker.
type durabilityCheck struct{ *exam }

func (e durabilityCheck) run(context.Context) {
	existing := e.existing(e.withLogs()...)
	if len(e.brokers) == 1 && e.defaultReplicas <= 1 && !slices.ContainsFunc(existing, func(t *topic) bool { return t.replicas() > 1 }) {
		e.warn(Replication, "the cluster", "there is one broker, so nothing is replicated: if its disk is lost, so are the records and the state",
			"on a laptop or in tests, nothing; in production, use 3 brokers or more")
		e.omit("the cluster", "there are no replicas to check", MinInsync, UncleanElection, ISR)
		return
	}
	if e.defaultReplicas == 0 {
		e.omit("the cluster", "its default.replication.factor cannot be read", Replication)
	}
	for _, name := range e.names {
		if e.topics[name].missing() && e.plan.Cluster.CreateTopics && e.isWritten(name) {
			e.checkBrokersFor(name)
		}
	}
	for _, t := range existing {
		e.checkReplicas(t)
		e.checkMinInsync(t)
		e.checkISR(t)
		e.checkElection(t)
	}
}

func (e durabilityCheck) checkElection(t *topic) {
	switch elects := t.settings[uncleanElection]; {
	case elects == "true":
		e.advise(UncleanElection, Fault, t.name, "a replica that is behind may become leader, which loses committed records",
			e.setting(t.name, "turn unclean leader election off", uncleanElection+"=false"))
	case elects == "" && len(t.settings) > 0:
		e.omit(t.name, "the broker does not show "+uncleanElection, UncleanElection)
	}
}

// checkBrokersFor judges a topic that `run` is yet to create.
func (e durabilityCheck) checkBrokersFor(name string) {
	switch usual, of := e.usualReplicas(name); {
	case usual > len(e.brokers):
		e.fault(Replication, name, fmt.Sprintf("it needs the %d replicas of %s, so `eosproc run` waits for more brokers than the %d that are up", usual, of, len(e.brokers)),
			fmt.Sprintf("bring up %d brokers", usual))
	case len(e.brokers) < soundReplicas:
		e.fault(Replication, name, fmt.Sprintf("only %d brokers are up, so `eosproc run` would create it with too few replicas", len(e.brokers)),
			"bring up 3 brokers before the first run")
	}
}

func (e durabilityCheck) checkReplicas(t *topic) {
	usual, of := e.usualReplicas(t.name)
	has, wanted := t.replicas(), max(usual, soundReplicas)
	if has >= wanted {
		return
	}
	severity, problem := Warning, fmt.Sprint("the replication factor is ", has)
	if has < usual {
		problem += fmt.Sprintf(", below the %d of %s", usual, of)
	}
	if has < soundReplicas {
		severity, problem = Fault, problem+", so the loss of one broker stops the stage or loses commits"
	}
	if len(e.brokers) < wanted {
		e.add(Replication, severity, t.name, problem, fmt.Sprintf("bring up %d brokers, and run `eosproc doctor` again for how to add replicas", wanted))
		return
	}
	e.advise(Replication, severity, t.name, problem,
		change{fmt.Sprintf("give each partition %d replicas", wanted), "with kafka-reassign-partitions.sh", e.reassignment(t, wanted)})
}

// reassignment is the command that adds replicas, and moves none.
func (e durabilityCheck) reassignment(t *topic, wanted int) string {
	type assignment struct {
		Topic     string  `json:"topic"`
		Partition int32   `json:"partition"`
		Replicas  []int32 `json:"replicas"`
	}
	var all []assignment
	for _, p := range t.partitions {
		replicas := slices.Clone(p.Replicas)
		for i := int(p.Partition); len(replicas) < wanted; i++ {
			if broker := e.brokers[i%len(e.brokers)]; !slices.Contains(replicas, broker) {
				replicas = append(replicas, broker)
			}
		}
		all = append(all, assignment{t.name, p.Partition, replicas})
	}
	encoded, _ := json.Marshal(map[string]any{"version": 1, "partitions": all}) // None of these types can fail to encode.
	const file = "eosproc-replicas.json"
	return fmt.Sprintf("echo %s > %s && %s", printable.ShellWord(string(encoded)), file,
		e.tool("reassign-partitions", "--execute", "--additional", "--reassignment-json-file", file))
}

func (e durabilityCheck) checkMinInsync(t *topic) {
	least, known := t.settings.Number(minInsync)
	twoCopies := e.setting(t.name, "require 2 copies", fmt.Sprint(minInsync, "=", soundInsync))
	switch {
	case !known && len(t.settings) > 0:
		e.omit(t.name, "the broker does not show "+minInsync, MinInsync)
	case !known:
	case least < soundInsync:
		severity, problem := Fault, "min.insync.replicas is 1, so a write that only one broker has can be acknowledged, and then lost"
		if t.name == offsetLog {
			severity, problem = Warning, "min.insync.replicas is 1, so a broker's crash may set the group's offsets back, which stops the stage"
		}
		if t.replicas() < soundReplicas { // Requiring 2 copies now could stop all writes.
			e.add(MinInsync, severity, t.name, problem, "run `eosproc doctor` again once it has 3 replicas")
		} else {
			e.advise(MinInsync, severity, t.name, problem, twoCopies)
		}
	case t.replicas() >= soundReplicas && int(least) >= t.replicas():
		e.advise(MinInsync, Warning, t.name, "min.insync.replicas asks for every replica, so a restart of any broker stops the stage", twoCopies)
	}
}

func (e durabilityCheck) checkISR(t *topic) {
	least, _ := t.settings.Number(minInsync)
	var behind []int32
	consequence := "so the next failure may stop the stage"
	for _, p := range t.partitions {
		for _, broker := range p.Replicas {
			if !slices.Contains(p.ISR, broker) || p.Leader < 0 {
				behind = append(behind, broker)
			}
		}
		if p.Leader < 0 || len(p.ISR) < int(least) {
			consequence = "and some partitions take no writes"
		}
	}
	if slices.Sort(behind); len(behind) > 0 {
		e.fault(ISR, t.name, fmt.Sprintf("the replicas on brokers %v are out of sync, %s", slices.Compact(behind), consequence),
			"start those brokers, or find in their logs why they fall behind", e.tool("topics", "--describe", "--under-replicated-partitions"))
	}
}
