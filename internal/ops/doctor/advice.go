package doctor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology/plan"
)

// People paste a command that doctor prints. So it prints one that changes a topic only if the topic is
// the stage's own. A source, a sink or a named dead-letter topic may be another team's, with other readers
// and writers, and so may the cluster's settings: there the fix says in words what to ask of whom.

// owns reports that a topic exists only for one of the topology's stages.
func (e *exam) owns(topic string) bool {
	return slices.ContainsFunc(e.plan.Stages, func(s *plan.Stage) bool {
		r := s.Rules
		return topic == r.Changelog() || topic == r.Inbox() || topic == r.Journal() || topic == r.ID+".dead-letters"
	})
}

func (e *exam) ownsTransaction(id string) bool {
	return slices.ContainsFunc(e.plan.Stages, func(s *plan.Stage) bool {
		task, ours := strings.CutPrefix(id, s.Rules.ID+".")
		_, err := strconv.ParseUint(task, 10, 32)
		return ours && err == nil
	})
}

// change is a fix that alters a topic.
type change struct {
	// what is the change in words, such as "raise its limit". how is what the topic's owner must set.
	what, how string
	command   string
}

// setting is the change that gives a topic settings, each written NAME=VALUE.
func (e *exam) setting(topic, what string, settings ...string) change {
	return change{what, strings.Join(settings, ", "), e.tool("configs", "--alter", "--topic", topic, "--add-config", strings.Join(settings, ","))}
}

// advise reports a problem of a topic, which c would cure.
func (e *exam) advise(check Check, severity Severity, topic, problem string, c change) {
	if e.owns(topic) {
		e.add(check, severity, topic, problem, c.what, c.command)
		return
	}
	whom := "the topic's owner"
	if topic == transactionLog || topic == offsetLog {
		whom = "the cluster's administrator"
	}
	e.add(check, severity, topic, problem, "have "+whom+" "+c.what+" ("+c.how+")")
}

// tool is a command line for one of the scripts that come with Kafka.
func (e *exam) tool(name string, args ...string) string {
	cluster := e.plan.Cluster
	words := []string{"kafka-" + name + ".sh", "--bootstrap-server", strings.Join(cluster.Brokers, ",")}
	if cluster.TLS != nil || cluster.SASL != nil {
		words = append(words, "--command-config", "admin.properties")
	}
	return printable.ShellLine(append(words, args...)...)
}

func pairs(settings map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		list = append(list, name+"="+settings[name])
	}
	return list
}
