package doctor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/txn"
)

const verification = "transaction.partition.verification.enable"

func (e *exam) checkProtocol(ctx context.Context) {
	switch current, err := txn.SpeaksTV2(ctx, e.client); {
	case err != nil:
		e.omit("the cluster", because(err), Protocol)
	case !current:
		e.add(Protocol, Warning, "the cluster", "transactions use the protocol from before Kafka 4: the promise holds, but commits take more requests, and a lost reply restarts its task",
			"on Kafka 4.0 or later, have the cluster's administrator enable the new protocol (the feature transaction.version=2)")
	}
}

func (e *exam) checkBrokerLimits(ctx context.Context) {
	for _, id := range e.brokers {
		broker := fmt.Sprint("broker ", id)
		described, err := e.admin.DescribeBrokerConfigs(ctx, id)
		resource, absent := described.On(fmt.Sprint(id), nil)
		if err = cmp.Or(err, absent, resource.Err); err != nil {
			e.omit(broker, "settings: "+because(err), Timeouts, Protocol)
			e.omitUnmadeLogs()
			continue
		}
		s := settingsOf(resource)
		e.checkTimeouts(broker, s)
		e.checkUnmadeLogs(broker, s)
		replicas, _ := s.number("default.replication.factor")
		e.defaultReplicas = max(e.defaultReplicas, int(replicas))
		switch s[verification] {
		case "":
			e.omit(broker, "the broker does not show "+verification, Protocol)
		case "false":
			e.add(Protocol, Warning, broker, "transactional writes are not verified, so a late one can leave a transaction hanging",
				"have the cluster's administrator turn verification on ("+verification+"=true)")
		}
	}
}

// confirmDefaultReplicas asks what creating a topic would do, if the default needs more brokers than are up.
// Some brokers, the embedded one among them, show a default that they do not insist on.
func (e *exam) confirmDefaultReplicas(ctx context.Context) {
	if e.defaultReplicas <= len(e.brokers) {
		return
	}
	const byDefault = -1
	name := e.plan.Stages[0].Rules.ID + ".doctor"
	if tried, err := e.admin.ValidateCreateTopics(ctx, 1, byDefault, nil, name); err == nil && tried[name].Err == nil {
		e.defaultReplicas = len(e.brokers)
	}
}

func (e *exam) checkTimeouts(broker string, s settings) {
	for _, limit := range []struct {
		name    string
		asked   int64
		isFloor bool
	}{
		{"transaction.max.timeout.ms", txn.TransactionTimeout.Milliseconds(), false},
		{"group.max.session.timeout.ms", txn.SessionTimeout.Milliseconds(), false},
		{"group.min.session.timeout.ms", txn.SessionTimeout.Milliseconds(), true},
	} {
		switch value, known := s.number(limit.name); {
		case !known:
			e.omit(broker, "the broker does not show "+limit.name, Timeouts)
		case limit.isFloor && value > limit.asked, !limit.isFloor && value < limit.asked:
			e.add(Timeouts, Fault, broker, fmt.Sprintf("%s is %d, which refuses the %d that a stage asks for", limit.name, value, limit.asked),
				fmt.Sprintf("have the cluster's administrator let %s allow %d, as its default does", limit.name, limit.asked))
		}
	}
}

// checkUnmadeLogs judges Kafka's own logs by the settings that they will be created with.
func (e *exam) checkUnmadeLogs(broker string, s settings) {
	for _, need := range []struct {
		log, setting string
		check        Check
		least        int64
	}{
		{transactionLog, "transaction.state.log.replication.factor", Replication, soundReplicas},
		{transactionLog, "transaction.state.log.min.isr", MinInsync, soundInsync},
		{offsetLog, "offsets.topic.replication.factor", Replication, soundReplicas},
	} {
		switch value, known := s.number(need.setting); {
		case !e.topics[need.log].missing():
		case !known:
			e.omit(broker, "the broker does not show "+need.setting, need.check)
		case value > int64(len(e.brokers)):
			e.add(need.check, Fault, broker, fmt.Sprintf("%s is %d, more than the brokers that are up, so no stage can start", need.setting, value),
				fmt.Sprintf("start more brokers; on a laptop, set %s=1 in server.properties and restart", need.setting))
		case value < need.least && len(e.brokers) > 1:
			e.add(need.check, Fault, broker, fmt.Sprintf("%s is %d, so %s will not survive the loss of a broker", need.setting, value, need.log),
				fmt.Sprintf("have the cluster's administrator set %s=%d", need.setting, need.least))
		}
	}
}

func (e *exam) omitUnmadeLogs() {
	for _, log := range []string{transactionLog, offsetLog} {
		if e.topics[log].missing() {
			e.omit(log, "it does not exist yet, and the brokers' settings for it cannot be read", Replication, MinInsync)
		}
	}
}

// anyBroker takes requests that must not look for a coordinator, which would make Kafka create its logs.
func (e *exam) anyBroker() kmsg.Requestor { return e.client.Broker(int(e.brokers[0])) }
