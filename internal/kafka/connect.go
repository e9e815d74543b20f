// Package kafka is the one way that eosproc connects to a cluster and reads a topic, outside a running task's
// own fetches. Read connect.go first, then read.go. diagnose.go explains why a connection failed, topics.go
// describes topics, offsets.go lists where logs begin and end, and write.go sends records outside any transaction.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/eosproc/eosproc/internal/connection"
)

const (
	// connectPatience allows for a broker that is still starting.
	connectPatience = 10 * time.Second
	attemptTimeout  = 5 * time.Second
	attemptPause    = 250 * time.Millisecond
)

// Options returns what every client of the cluster needs.
func Options(c connection.Cluster) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("eosproc"),
		kgo.MetadataMinAge(100 * time.Millisecond), // A retriable produce error stalls for this long.
		kgo.DisableClientMetrics(),
		// Connect has proved the settings, so a hang-up is a dead broker behind a proxy or load balancer.
		kgo.AlwaysRetryEOF(),
	}
	if c.Dial != nil {
		opts = append(opts, kgo.Dialer(c.Dial))
	} else if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	if c.SASL != nil {
		opts = append(opts, kgo.SASL(mechanism(c.SASL)))
	}
	return opts
}

func mechanism(s *connection.SASL) sasl.Mechanism {
	auth := scram.Auth{User: s.Username, Pass: string(s.Password)}
	switch s.Mechanism {
	case "scram-sha-256":
		return auth.AsSha256Mechanism()
	case "scram-sha-512":
		return auth.AsSha512Mechanism()
	default:
		return plain.Auth{User: auth.User, Pass: auth.Pass}.AsMechanism()
	}
}

// Connect proves that the cluster can be used, and returns a client with Options and opts. Its error
// names the cause and the next step. Wrong settings fail at once; a silent broker gets ten seconds.
func Connect(ctx context.Context, c connection.Cluster, opts ...kgo.Opt) (*kgo.Client, error) {
	if err := await(ctx, c, connectPatience); err != nil {
		return nil, err
	}
	return newClient(append(Options(c), opts...))
}

func newClient(opts []kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, fmt.Errorf("configure the Kafka client: %w", err)
	}
	return client, nil
}

func await(ctx context.Context, c connection.Cluster, patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for {
		err := attempt(ctx, c)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && (isSettingError(err) || time.Now().After(deadline)) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("connect to Kafka at %s: %w", strings.Join(c.Brokers, ", "), ctx.Err())
		case <-time.After(attemptPause):
		}
	}
}

// attempt reaches a seed, and then one of the brokers that it advertises, as every real request must.
func attempt(ctx context.Context, c connection.Cluster) error {
	advertised, err := askAny(ctx, c, c.Brokers)
	if isSettingError(err) {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach Kafka at %s (%w); check that it is running and that kafka.brokers is right",
			strings.Join(c.Brokers, ", "), err)
	}
	_, err = askAny(ctx, c, advertised)
	if err == nil || isSettingError(err) {
		return err
	}
	return fmt.Errorf("the cluster at %s tells clients to use %s, which cannot be reached from here (%w); "+
		"correct the broker's advertised.listeners, or point kafka.brokers at a listener meant for this network",
		strings.Join(c.Brokers, ", "), strings.Join(advertised, ", "), err)
}

// askAny returns the advertised addresses from the first of addrs to answer.
func askAny(ctx context.Context, c connection.Cluster, addrs []string) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		advertised []string
		err        error
	}
	answers := make(chan answer, len(addrs))
	for _, addr := range addrs {
		go func() {
			advertised, err := ask(ctx, c, addr)
			if err != nil {
				err = diagnose(ctx, c, addr, err)
			}
			answers <- answer{advertised, err}
		}()
	}
	failure := errors.New("no broker is listed")
	for range addrs {
		a := <-answers
		if a.err == nil {
			return a.advertised, nil
		}
		if !isSettingError(failure) {
			failure = a.err
		}
	}
	return nil, failure
}

// ask returns the addresses that the broker at addr advertises, over a connection of its own.
func ask(ctx context.Context, c connection.Cluster, addr string, opts ...kgo.Opt) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	c.Brokers = []string{addr}
	client, err := kgo.NewClient(append(Options(c), append(opts, kgo.WithContext(ctx), kgo.RequestRetries(0))...)...)
	if err != nil {
		return nil, settingErrorf("%q is not a broker's address (%v); write kafka.brokers as host:port", addr, err)
	}
	defer client.Close()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // A nil list would ask for every topic.
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		if ctx.Err() != nil {
			err = errNoAnswer
		}
		return nil, err
	}
	var advertised []string
	for _, b := range resp.Brokers {
		advertised = append(advertised, Address(b.Host, b.Port))
	}
	return advertised, nil
}

// Address joins a host and a port, as Kafka's responses give them.
func Address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
