package doctor

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/printable"
)

// The least that lets a commit survive the loss of a broker, with the stage still running.
const (
	soundReplicas = 3
	soundInsync   = 2
)

func (e *exam) checkDurability() {
	topics := e.existing(union(slices.Clone(e.names), transactionLog, offsetLog)...)
	if len(e.brokers) == 1 && !slices.ContainsFunc(topics, func(t *topic) bool { return t.replicas() > 1 }) {
		e.add(Replication, Warning, "the cluster", "there is one broker, so nothing is replicated: if its disk is lost, so are the records and the state",
			"on a laptop or in tests, nothing; in production, use 3 brokers or more")
		e.omit("the cluster", "there are no replicas to check", MinInsync, UncleanElection, ISR)
		return
	}
	for _, name := range e.names {
		if e.topics[name].missing() && len(e.brokers) < soundReplicas && e.plan.Cluster.CreateTopics && e.isWritten(name) {
			e.add(Replication, Fault, name, fmt.Sprintf("only %d brokers are up, so `eosproc run` would create it with too few replicas", len(e.brokers)),
				"bring up 3 brokers before the first run")
		}
	}
	for _, t := range topics {
		e.checkReplicas(t)
		e.checkMinInsync(t)
		e.checkISR(t)
		if t.settings[uncleanElection] == "true" {
			e.add(UncleanElection, Fault, t.name, "a replica that is behind may become leader, which loses committed records",
				"turn unclean leader election off", e.alter(t.name, uncleanElection+"=false"))
		}
	}
}

const (
	uncleanElection = "unclean.leader.election.enable"
	minInsync       = "min.insync.replicas"
)

func (e *exam) checkReplicas(t *topic) {
	if n := t.replicas(); n < soundReplicas {
		problem := fmt.Sprintf("the replication factor is %d, so the loss of one broker stops the stage or loses commits", n)
		if len(e.brokers) < soundReplicas {
			e.add(Replication, Fault, t.name, problem, "bring up 3 brokers, and run `eosproc doctor` again for the command that adds replicas")
			return
		}
		e.add(Replication, Fault, t.name, problem, "give each partition 3 replicas", e.reassignment(t))
	}
}

// reassignment is the command that adds replicas, and moves none.
func (e *exam) reassignment(t *topic) string {
	type assignment struct {
		Topic     string  `json:"topic"`
		Partition int32   `json:"partition"`
		Replicas  []int32 `json:"replicas"`
	}
	var all []assignment
	for _, p := range t.partitions {
		replicas := slices.Clone(p.Replicas)
		for i := int(p.Partition); len(replicas) < soundReplicas; i++ {
			if broker := e.brokers[i%len(e.brokers)]; !slices.Contains(replicas, broker) {
				replicas = append(replicas, broker)
			}
		}
		all = append(all, assignment{t.name, p.Partition, replicas})
	}
	encoded, _ := json.Marshal(map[string]any{"version": 1, "partitions": all}) // has no type that can fail
	const file = "eosproc-replicas.json"
	return fmt.Sprintf("echo %s > %s && %s", printable.ShellWord(string(encoded)), file,
		e.tool("reassign-partitions", "--execute", "--additional", "--reassignment-json-file", file))
}

func (e *exam) checkMinInsync(t *topic) {
	least, known := t.settings.number(minInsync)
	command := e.alter(t.name, fmt.Sprint(minInsync, "=", soundInsync))
	switch {
	case !known && len(t.settings) > 0:
		e.omit(t.name, "the broker does not show "+minInsync, MinInsync)
	case !known:
	case least < soundInsync && t.name == offsetLog:
		e.add(MinInsync, Warning, t.name, "min.insync.replicas is 1, so a broker's crash may set the group's offsets back, which stops the stage",
			"require 2 copies", command)
	case least < soundInsync:
		e.add(MinInsync, Fault, t.name, "min.insync.replicas is 1, so a write that only one broker has can be acknowledged, and then lost",
			"require 2 copies, once it has 3 replicas", command)
	case t.replicas() >= soundReplicas && int(least) >= t.replicas():
		e.add(MinInsync, Warning, t.name, "min.insync.replicas asks for every replica, so a restart of any broker stops the stage",
			"require 2 copies", command)
	}
}

func (e *exam) checkISR(t *topic) {
	least, _ := t.settings.number(minInsync)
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
		e.add(ISR, Fault, t.name, fmt.Sprintf("the replicas on brokers %v are out of sync, %s", slices.Compact(behind), consequence),
			"start those brokers, or find in their logs why they fall behind", e.tool("topics", "--describe", "--under-replicated-partitions"))
	}
}
