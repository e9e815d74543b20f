package apache

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const startTimeout = 3 * time.Minute

type broker struct {
	id    int
	dir   string
	addrs map[Listener]string

	proxied []proxiedListener

	process *os.Process
	exited  chan struct{}
}

type proxiedListener struct{ bound, advertised string }

func (b *broker) settingsFile() string { return filepath.Join(b.dir, "server.properties") }
func (b *broker) logFile() string      { return filepath.Join(b.dir, "broker.log") }
func (b *broker) dataDir() string      { return filepath.Join(b.dir, "data") }

// format writes the broker's settings, and prepares its data folder unless an earlier run did.
func (c *Cluster) format(ctx context.Context, b *broker, clusterID string) error {
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(b.settingsFile(), c.settings(b), 0o600); err != nil {
		return err
	}
	if exists(filepath.Join(b.dataDir(), "meta.properties")) {
		return nil
	}
	args := []string{"-XX:TieredStopAtLevel=1", "-cp", c.classPath,
		"kafka.tools.StorageTool", "format", "-t", clusterID, "-c", b.settingsFile()}
	args = append(args, scramFlags(c.options.Users)...)
	if out, err := exec.CommandContext(ctx, c.java, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("formatting %s: %w\n%s", b.dataDir(), err, lastLines(out))
	}
	return nil
}

// launch starts the broker and waits until it knows itself among at least so many live brokers.
func (c *Cluster) launch(ctx context.Context, b *broker, live int) error {
	log, err := os.OpenFile(b.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(c.java, slices.Concat(
		[]string{"-Xmx" + c.options.Heap, "-Dorg.slf4j.simpleLogger.showDateTime=true"},
		c.options.JavaFlags,
		[]string{"-cp", c.classPath, "kafka.Kafka", b.settingsFile()})...)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := StartChild(cmd)
	if err != nil {
		return err
	}
	b.process, b.exited = cmd.Process, exited
	return b.awaitReady(ctx, live)
}

// StartChild starts cmd so that on Linux it cannot outlive this process. The channel is closed once
// cmd has exited and cmd.ProcessState is set.
func StartChild(cmd *exec.Cmd) (exited chan struct{}, err error) {
	cmd.SysProcAttr = dieWithParent()
	started := make(chan error)
	exited = make(chan struct{})
	go func() {
		// Linux sends the signal when the starting thread ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return exited, <-started
}

func (b *broker) awaitReady(ctx context.Context, live int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !b.ready(ctx, live) {
		select {
		case <-b.exited:
			return fmt.Errorf("broker %d exited:\n%s", b.id, b.logTail())
		case <-ctx.Done():
			return fmt.Errorf("waiting for broker %d: %w\n%s", b.id, ctx.Err(), b.logTail())
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

func (b *broker) ready(ctx context.Context, live int) bool {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.addrs[Plain]))
	if err != nil {
		return false
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	metadata, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	return err == nil && len(metadata.Brokers) >= live &&
		slices.ContainsFunc(metadata.Brokers, func(m kmsg.MetadataResponseBroker) bool { return int(m.NodeID) == b.id })
}

func (b *broker) logTail() string {
	out, _ := os.ReadFile(b.logFile())
	return lastLines(out)
}

func (b *broker) pid() int {
	if b.process == nil {
		return 0
	}
	select {
	case <-b.exited:
		return 0
	default:
		return b.process.Pid
	}
}

func (b *broker) kill() {
	if b.process != nil {
		_ = b.process.Kill()
		<-b.exited
	}
}
