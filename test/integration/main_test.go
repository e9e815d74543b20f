//go:build unix

// Package integration drives the eosproc binary as a user would: topology files, processes and signals.
//
// The tests share one broker: kfake, or the Apache Kafka version in EOSPROC_KAFKA. EOSPROC_SCALE=full
// raises the loads to the figures that the docs quote. EOSPROC_BINARY names another build to test.
package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/test/kit/apache"
	"github.com/eosproc/eosproc/test/kit/proxy"
)

const (
	user     = "alice"
	password = "c0rrect#horse: battery"
)

var (
	binary  string
	brokers []string
	// kafka is nil on kfake.
	kafka *apache.Cluster
	// wire is a second way to Apache Kafka, on which a test can hold requests back.
	wire = proxy.New()
)

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func setUpAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "eosproc-integration-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if binary = os.Getenv("EOSPROC_BINARY"); binary == "" {
		binary = filepath.Join(dir, "eosproc")
		if out, err := exec.Command("go", "build", "-pgo=off", "-o", binary, "../../cmd/eosproc").CombinedOutput(); err != nil {
			return fmt.Errorf("building eosproc: %w\n%s", err, out)
		}
	}
	// The tokens that instances keep stay out of the user's home.
	if err := errors.Join(os.Setenv("XDG_STATE_HOME", filepath.Join(dir, "home")), os.Unsetenv("EOSPROC_HTTP_TOKEN")); err != nil {
		return err
	}
	stop, err := startBroker(os.Getenv("EOSPROC_KAFKA"))
	if err != nil {
		return err
	}
	defer stop()
	m.Run()
	return nil
}

func startBroker(version string) (stop func(), err error) {
	if version == "" {
		fake, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			return nil, err
		}
		embedded.HideAborted(fake)
		brokers = fake.ListenAddrs()
		return fake.Close, nil
	}
	kafka, err = apache.Start(context.Background(), apache.Options{
		Version:   version,
		JavaFlags: []string{"-XX:TieredStopAtLevel=1"}, // A run is too short for the optimizing compiler to pay.
		Users:     map[string]string{user: password},
		Proxies:   []func(int, string) (string, error){wire.For(0)},
		// Compaction starts soon enough for a test to wait for it.
		Properties: map[string]string{"log.cleaner.backoff.ms": "500"},
	})
	if err != nil {
		return nil, err
	}
	brokers = kafka.Addrs()
	return kafka.Stop, nil
}

func needApache(t *testing.T) {
	t.Helper()
	if kafka == nil {
		t.Skip("needs Apache Kafka: make test-kafka")
	}
}

func scaled(quick, full int) int {
	if os.Getenv("EOSPROC_SCALE") == "full" {
		return full
	}
	return quick
}
