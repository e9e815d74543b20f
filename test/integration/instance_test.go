//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eosproc/eosproc/test/kit/apache"
)

// An instance is one eosproc process. Those of one name share a folder, and so their state.
type instance struct {
	s       *scene
	name    string
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
	mayExit atomic.Bool
}

// start runs the topology. If the process exits unasked, the test fails.
func (s *scene) start(name string) *instance {
	s.Helper()
	in := s.launch(name, "run")
	go func() {
		if <-in.exited; !in.mayExit.Load() {
			s.abort(fmt.Errorf("instance %s ended unasked (%v): %s", name, in.cmd.ProcessState, lastLines(in.log(), 1)))
		}
	}()
	return in
}

// launch writes the topology into the instance's folder, and starts any command on it.
func (s *scene) launch(name string, args ...string) *instance {
	s.Helper()
	dir := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(dir, 0o755))
	s.must(os.WriteFile(filepath.Join(dir, "topology.yaml"), []byte(s.topology()), 0o600))
	log, err := os.CreateTemp(s.dir, name+"-*.log")
	s.must(err)
	defer log.Close()

	in := &instance{s: s, name: name, logFile: log.Name(), cmd: exec.Command(cmp.Or(s.program, binary), append(args, "-f", "topology.yaml")...)}
	in.cmd.Dir, in.cmd.Stdout, in.cmd.Stderr = dir, log, log
	in.cmd.Env = append(os.Environ(), "KAFKA_PASSWORD="+password)
	in.exited, err = apache.StartChild(in.cmd)
	s.must(err)
	s.Cleanup(func() {
		in.kill()
		if s.Failed() || os.Getenv("EOSPROC_LOGS") != "" {
			s.Logf("log of %s (pid %d):\n%s", name, in.cmd.Process.Pid, lastLines(in.log(), 40))
		}
	})
	return in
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
	in.s.must(in.cmd.Process.Signal(signal))
}

// kill is kill -9.
func (in *instance) kill() {
	in.mayExit.Store(true)
	_ = in.cmd.Process.Kill()
	<-in.exited
}

// stop sends SIGTERM, and demands a clean exit.
func (in *instance) stop() {
	in.s.Helper()
	in.mayExit.Store(true)
	in.signal(syscall.SIGTERM)
	in.awaitExit(0)
}

func (in *instance) awaitExit(status int) {
	in.s.Helper()
	select {
	case <-in.exited:
	case <-time.After(patience):
		in.s.Fatalf("instance %s still runs after %v, want exit status %d", in.name, patience, status)
	}
	if in.cmd.ProcessState.ExitCode() != status {
		in.s.Fatalf("instance %s ended with %v, want exit status %d", in.name, in.cmd.ProcessState, status)
	}
}

// expectFailure demands exit status 1 and one message, at the end, that holds all these words.
func (in *instance) expectFailure(words ...string) {
	in.s.Helper()
	in.awaitExit(1)
	log := "\n" + in.log()
	message := lastLines(log, 1)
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

func (in *instance) log() string {
	log, _ := os.ReadFile(in.logFile)
	return string(log)
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

var taskRunning = regexp.MustCompile(`msg="task running" .*\breplayed=(\d+)`)

// entries counts the times that a task came in, and the changelog records that they replayed.
func (in *instance) entries() (count, replayed int) {
	for _, match := range taskRunning.FindAllStringSubmatch(in.log(), -1) {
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
	response, err := (&http.Client{Timeout: patience}).Get("http://" + addr + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(page)) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("/metrics has no %s", series)
}
