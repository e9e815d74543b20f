package apache

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMissingToolsAreNamed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("PATH", home)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", filepath.Join(home, "cache"))
	_, err := Start(t.Context(), Options{})
	expectError(t, err, "install Java")
	_, err = Jars(t.Context(), "x", "org.slf4j:slf4j-simple:1.7.36")
	expectError(t, err, "install Maven")
	_, err = Jars(t.Context(), "x", "slf4j-simple")
	expectError(t, err, "group:artifact:version")
}

func TestBusyPortIsNamed(t *testing.T) {
	held, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	c := Cluster{options: Options{Brokers: 1, Port: held.Addr().(*net.TCPAddr).Port}}
	expectError(t, c.placeBrokers(), held.Addr().String())
}

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestRestartedBrokerKeepsItsRecords(t *testing.T) {
	version := os.Getenv("EOSPROC_KAFKA")
	if version == "" {
		t.Skip("needs Apache Kafka: make test-kafka")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// A restarted broker has to wait until its last life's session is over.
	quickly := map[string]string{"broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500"}
	cluster, err := Start(ctx, Options{Version: version, Properties: quickly})
	must(err)
	defer cluster.Stop()
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...), kgo.MetadataMinAge(100*time.Millisecond))...)
		must(err)
		t.Cleanup(client.Close)
		return client
	}
	must(connect(kgo.AllowAutoTopicCreation()).ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("kept")}).FirstErr())

	cluster.Kill(0)
	expectError(t, cluster.Signal(0, syscall.Signal(0)), "already finished")
	must(cluster.Restart(ctx, 0))
	must(cluster.Signal(0, syscall.Signal(0)))
	fetches := connect(kgo.ConsumeTopics("t")).PollFetches(ctx)
	must(fetches.Err())
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("read %v after the restart", records)
	}
}
