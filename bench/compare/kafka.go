package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/eosproc/eosproc/bench/peers"
	"github.com/eosproc/eosproc/test/kit/apache"
)

// startKafka starts one broker that removes a deleted topic's files at once, and not during a later run.
// Each of its collections stops it for about 20 ms, so a large young generation keeps them rare: on a small
// heap they would decide every system's p99.
func startKafka(ctx context.Context) (*apache.Cluster, error) {
	return apache.Start(ctx, apache.Options{
		Heap: "3g", JavaFlags: []string{"-Xms3g", "-Xmn2g", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=16M"},
		Properties: map[string]string{"log.segment.delete.delay.ms": "100", "log.initial.task.delay.ms": "100"},
	})
}

// settle waits until the broker in dir, if it is known, has removed the files of deleted topics, and then
// until the OS has written its dirty pages. Deleting a topic also ends the log cleaner's work on it.
func settle(ctx context.Context, dir string) error {
	for deadline := time.Now().Add(time.Minute); dir != "" && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		doomed, err := filepath.Glob(filepath.Join(dir, "*", "data", "*-delete"))
		if err != nil || len(doomed) == 0 || ctx.Err() != nil {
			break
		}
	}
	_ = exec.CommandContext(ctx, "sync").Run() // Without it, timings are only noisier.
	return ctx.Err()
}

func describeVersions(ctx context.Context, o options) string {
	firstLine := func(command ...string) string {
		out, _ := exec.CommandContext(ctx, command[0], command[1:]...).Output()
		line, _, _ := strings.Cut(string(out), "\n")
		return line
	}
	kafka := "Apache Kafka " + apache.DefaultVersion
	if o.brokers != "" {
		kafka = "a Kafka that was running already"
	}
	return fmt.Sprintf("%s, Kafka Streams %s, Flink %s, %s, %s",
		kafka, peers.StreamsVersion, peers.FlinkVersion, firstLine("java", "--version"), runtime.Version())
}
