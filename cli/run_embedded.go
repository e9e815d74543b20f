package cli

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/topology/plan"
)

// embed starts a broker with p's source topics, and points p at it and at a temporary state folder.
func embed(a *app, p *plan.Plan, partitions int32) (stop func(), err error) {
	if err := checkPartitions(partitions); err != nil {
		return nil, err
	}
	options := embedded.Options{Port: loopbackPort(p.Cluster.Brokers), Topics: map[string]int32{}}
	for _, stage := range p.Stages {
		for _, topic := range stage.Sources {
			options.Topics[topic] = partitions
		}
	}
	broker, err := embedded.Start(options)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses that port, or put another port in kafka.brokers", err)
	}
	if p.StateDir, err = os.MkdirTemp("", "eosproc-embedded-"); err != nil {
		broker.Close()
		return nil, fmt.Errorf("cannot make a temporary state folder (%w); set TMPDIR to a folder that this user can write to", err)
	}
	printLine(a.stdout, "The embedded broker is at %s, with no TLS or SASL. Its records and the state are lost when this process ends.", broker.Addr())
	if options.Port == 0 {
		printLine(a.stdout, "kafka.brokers is not on localhost, so the broker took a free port. To use other commands, set kafka.brokers to %s.", broker.Addr())
	}
	printLine(a.stdout, "In another terminal, send records with `eosproc produce` or `eosproc simulate`, and read the output with `eosproc tail`.")
	p.Cluster = connection.Cluster{Brokers: []string{broker.Addr()}, CreateTopics: true}
	return func() {
		broker.Close()
		_ = os.RemoveAll(p.StateDir)
	}, nil
}

// loopbackPort returns the first broker's port if that broker is on this machine, so that the embedded broker
// can take its place. Otherwise it returns zero.
func loopbackPort(brokers []string) int {
	if len(brokers) == 0 {
		return 0
	}
	host, port, err := net.SplitHostPort(brokers[0])
	if err != nil {
		host, port = brokers[0], "9092"
	}
	if !strings.EqualFold(host, "localhost") && host != "127.0.0.1" {
		return 0
	}
	n, _ := strconv.Atoi(port)
	return n
}
