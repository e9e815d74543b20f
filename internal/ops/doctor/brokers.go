package doctor

import (
	"context"
	"fmt"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn/commit"
	"github.com/eosproc/eosproc/txn/limits"
)

const verification = "transaction.partition.verification.enable"

// brokerCheck judges the brokers' own settings: the transaction protocol, the timeouts, and those of Kafka's logs.
type brokerCheck struct{ *exam }

func (e brokerCheck) run(ctx context.Context) {
	e.checkProtocol(ctx)
	for _, id := range e.brokers {
		broker := fmt.Sprint("broker ", id)
		if settings, err := kafka.BrokerSettings(ctx, e.client, id); err == nil {
			e.checkBroker(broker, settings)
		} else {
			e.omit(broker, "settings: "+because(err), Timeouts, Protocol)
			e.omitUnmadeLogs()
		}
	}
	e.confirmDefaultReplicas(ctx)
}

func (e brokerCheck) checkProtocol(ctx context.Context) {
	switch current, err := commit.SpeaksTV2(ctx, e.client); {
	case err != nil:
		e.omit("the cluster", because(err), Protocol)
	case !current:
		e.warn(Protocol, "the cluster", "transactions use the protocol from before Kafka 4: the promise holds, but commits take more requests, and a lost reply restarts its task",
			"on Kafka 4.0 or later, have the cluster's administrator enable the new protocol (the feature transaction.version=2)")
	}
}

func (e brokerCheck) checkBroker(broker string, s kafka.Settings) {
	e.checkTimeouts(broker, s)
	e.checkUnmadeLogs(broker, s)
	replicas, _ := s.Number("default.replication.factor")
	e.defaultReplicas = max(e.defaultReplicas, int(replicas))
	switch s[verification] {
	case "":
		e.omit(broker, "the broker does not show "+verification, Protocol)
	case "false":
		e.warn(Protocol, broker, "transactional writes are not verified, so a late one can leave a transaction hanging",
			"have the cluster's administrator turn verification on ("+verification+"=true)")
	}
}

// confirmDefaultReplicas asks what creating a topic would do, if the default needs more brokers than are up.
// Some brokers, the embedded one among them, show a default that they do not insist on.
func (e brokerCheck) confirmDefaultReplicas(ctx context.Context) {
	if e.defaultReplicas <= len(e.brokers) {
		return
	}
	const byDefault = -1
	name := e.plan.Stages[0].Rules.ID + ".doctor"
	if tried, err := e.admin.ValidateCreateTopics(ctx, 1, byDefault, nil, name); err == nil && tried[name].Err == nil {
		e.defaultReplicas = len(e.brokers)
	}
}

func (e brokerCheck) checkTimeouts(broker string, s kafka.Settings) {
	for _, limit := range []struct {
		name    string
		asked   int64
		isFloor bool
	}{
		{"transaction.max.timeout.ms", limits.TransactionTimeout.Milliseconds(), false},
		{"group.max.session.timeout.ms", limits.SessionTimeout.Milliseconds(), false},
		{"group.min.session.timeout.ms", limits.SessionTimeout.Milliseconds(), true},
	} {
		switch value, known := s.Number(limit.name); {
		case !known:
			e.omit(broker, "the broker does not show "+limit.name, Timeouts)
		case limit.isFloor && value > limit.asked, !limit.isFloor && value < limit.asked:
			e.fault(Timeouts, broker, fmt.Sprintf("%s is %d, so the broker does not accept the %d that a stage asks for", limit.name, value, limit.asked),
				fmt.Sprintf("have the cluster's administrator let %s allow %d, as its default does", limit.name, limit.asked))
		}
	}
}

// checkUnmadeLogs judges Kafka's own logs by the settings that they will be created with.
func (e brokerCheck) checkUnmadeLogs(broker string, s kafka.Settings) {
	for _, need := range []struct {
		log, setting string
		check        Check
		least        int64
	}{
		{transactionLog, "transaction.state.log.replication.factor", Replication, soundReplicas},
		{transactionLog, "transaction.state.log.min.isr", MinInsync, soundInsync},
		{offsetLog, "offsets.topic.replication.factor", Replication, soundReplicas},
	} {
		switch value, known := s.Number(need.setting); {
		case !e.topics[need.log].missing():
		case !known:
			e.omit(broker, "the broker does not show "+need.setting, need.check)
		case value > int64(len(e.brokers)):
			e.fault(need.check, broker, fmt.Sprintf("%s is %d, more than the brokers that are up, so no stage can start", need.setting, value),
				fmt.Sprintf("start more brokers; on a laptop, set %s=1 in server.properties and restart", need.setting))
		case value < need.least && len(e.brokers) > 1:
			e.fault(need.check, broker, fmt.Sprintf("%s is %d, so %s will not survive the loss of a broker", need.setting, value, need.log),
				fmt.Sprintf("have the cluster's administrator set %s=%d", need.setting, need.least))
		}
	}
}

func (e brokerCheck) omitUnmadeLogs() {
	for _, log := range []string{transactionLog, offsetLog} {
		if e.topics[log].missing() {
			e.omit(log, "it does not exist yet, and the brokers' settings for it cannot be read", Replication, MinInsync)
		}
	}
}
