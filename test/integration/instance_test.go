//go:build unix

package integration

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/eosproc/eosproc/test/kit/apache"
	"github.com/eosproc/eosproc/test/kit/metrics"
	"github.com/eosproc/eosproc/test/kit/process"
)

// An instance is one eosproc process. Those of one name share a folder, and so their state.
type instance struct {
	*process.Process
	s    *scene
	name string
}

// start runs the topology. If the process exits unasked, the test fails.
func (s *scene) start(name string) *instance {
	s.Helper()
	return s.watch(name, s.command(name, "run"), s.abort)
}

// launch starts any command on the topology. The process may exit.
func (s *scene) launch(name string, args ...string) *instance {
	s.Helper()
	return s.watch(name, s.command(name, args...), nil)
}

// command writes the topology into the instance's folder, and returns a command that runs there.
func (s *scene) command(name string, args ...string) *exec.Cmd {
	s.Helper()
	dir := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(dir, 0o755))
	s.must(os.WriteFile(filepath.Join(dir, "topology.yaml"), []byte(s.topology()), 0o600))
	cmd := exec.Command(cmp.Or(s.program, binary), append(args, "-f", "topology.yaml")...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KAFKA_PASSWORD="+password)
	return cmd
}

// watch starts cmd. When the test ends it kills the process, and after a failure shows its log.
func (s *scene) watch(name string, cmd *exec.Cmd, onUnaskedExit func(error)) *instance {
	s.Helper()
	log := filepath.Join(s.dir, name+"-"+rand.Text()+".log")
	p, err := process.Start(cmd, process.Options{Name: "instance " + name, LogFile: log, OnUnaskedExit: onUnaskedExit})
	s.must(err)
	s.Cleanup(func() {
		p.Kill()
		if s.Failed() || os.Getenv("EOSPROC_LOGS") != "" {
			s.Logf("log of %s (pid %d):\n%s", name, p.PID(), process.LastLines(p.Log(), 40))
		}
	})
	return &instance{p, s, name}
}

func (s *scene) topology() string {
	settings := s.settings
	if !strings.Contains(settings, "http:") {
		settings += "\nhttp: off"
	}
	return fmt.Sprintf("name: %s\nkafka:\n  %s\nstate_dir: ./state\n%s\nstages:%s", s.name,
		strings.ReplaceAll(s.kafka, "\n", "\n  "), settings, strings.ReplaceAll(s.stages, "@", s.full("")))
}

// store is the folder of a task's store, or with no task, of all the stage's stores.
func (s *scene) store(instance, stage string, task ...string) string {
	return filepath.Join(append([]string{s.dir, instance, "state", "stores", s.full(stage)}, task...)...)
}

func (s *scene) wipe(instance string) {
	s.Helper()
	s.must(os.RemoveAll(filepath.Join(s.dir, instance, "state")))
}

func (in *instance) signal(signal syscall.Signal) {
	in.s.Helper()
	in.s.must(in.Signal(signal))
}

// stop sends SIGTERM, and demands a clean exit.
func (in *instance) stop() {
	in.s.Helper()
	in.s.must(in.Stop(patience))
}

func (in *instance) awaitExit(status int) {
	in.s.Helper()
	in.s.must(in.AwaitExit(status, patience))
}

// expectFailure demands exit status 1 and one message, at the end, that holds all these words.
func (in *instance) expectFailure(words ...string) {
	in.s.Helper()
	in.awaitExit(1)
	log := "\n" + in.Log()
	message := process.LastLines(log, 1)
	if !strings.HasPrefix(message, "eosproc: ") || strings.Count(log, "\neosproc: ") != 1 {
		in.s.Fatal("want one line that starts with `eosproc: `, and nothing after it")
	}
	in.s.Log(message)
	for _, word := range words {
		if !strings.Contains(message, word) {
			in.s.Errorf("the message does not mention %q", word)
		}
	}
}

var taskRunning = regexp.MustCompile(`msg="task running" .*\breplayed=(\d+)`)

// entries counts the times that a task came in, and the changelog records that they replayed.
func (in *instance) entries() (count, replayed int) {
	for _, match := range taskRunning.FindAllStringSubmatch(in.Log(), -1) {
		records, _ := strconv.Atoi(match[1])
		count, replayed = count+1, replayed+records
	}
	return count, replayed
}

// awaitTasks waits until tasks have come in so many times.
func (in *instance) awaitTasks(atLeast int) *instance {
	in.s.Helper()
	in.s.eventually(func() error {
		if count, _ := in.entries(); count < atLeast {
			return fmt.Errorf("instance %s started %d tasks, want %d", in.name, count, atLeast)
		}
		return nil
	})
	return in
}

// serveHTTP gives the topology a port, which only one instance at a time can use.
func (s *scene) serveHTTP() (addr string) {
	s.Helper()
	held, err := apache.Listen(0)
	s.must(err)
	defer held.Close()
	s.settings += "\nhttp: " + held.Addr().String()
	return held.Addr().String()
}

// metric returns the value of a series, written as on the metrics page.
func metric(addr, series string) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	page, err := metrics.Scrape(ctx, addr)
	value, has := page[series]
	if err == nil && !has {
		err = fmt.Errorf("/metrics has no %s", series)
	}
	return value, err
}
