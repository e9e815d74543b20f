//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/eosproc/eosproc/test/kit/process"
)

// token lets the commands ask the instances. It guards only made-up movements.
const token = "the-token-of-a-fault-campaign"

// environment is that of an instance or a command, which reaches Kafka at these addresses.
func (r *rig) environment(brokers []string) []string {
	return append(os.Environ(), "KAFKA_BROKERS="+strings.Join(brokers, ","), "XDG_STATE_HOME="+r.dir, "EOSPROC_HTTP_TOKEN="+token,
		"SERVICE_URL="+r.service.URL, "COMMIT_INTERVAL="+r.commitInterval, fmt.Sprintf("MEMORY=%dMiB", memoryMiB))
}

// operate runs a command of the plain eosproc, which lacks the stage's handler, and returns how it ended.
func (r *rig) operate(args ...string) string {
	ctx, cancel := context.WithTimeout(r.ctx, chanceTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, r.binary, args...)
	cmd.Dir, cmd.Env = r.instances[survivor].dir, r.environment(r.kafka.Addrs())
	output, _ := cmd.CombinedOutput() // The process's state has the outcome.
	return fmt.Sprintf("%s (%v)", process.LastLines(string(output), 3), cmd.ProcessState)
}
