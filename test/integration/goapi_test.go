//go:build unix

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// buildService builds a user's own program, with the Go handler "count".
var buildService = sync.OnceValues(func() (string, error) {
	program := filepath.Join(filepath.Dir(binary), "service")
	if out, err := exec.Command("go", "build", "-o", program, "./testdata/service").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the service: %w\n%s", err, out)
	}
	return program, nil
})

func newServiceScene(t *testing.T, moreStages string) *scene {
	s := newScene(t, `
  - name: seq
    source: {topic: @in}
    order: {sequence: value.sequenceNo}
    steps:
      - handler: count
    sinks:
      - topic: @out
        value: {orderNo: key, sequenceNo: state.seen}
    retry: [10ms]
`+moreStages)
	var err error
	s.program, err = buildService()
	s.must(err)
	s.create("in", 1)
	return s
}

func TestPanicInAHandlerFailsOnlyItsRecord(t *testing.T) {
	s := newServiceScene(t, "")
	fatal, others := life("fatal"), slices.Concat(life("shaky"), otherOrders(20))
	s.send("in", slices.Concat(fatal, others)...)
	in := s.start("a")

	// Each output carries the handler's count, so a change of state that outlived a panic would show.
	s.expect("out", append(others, fatal[0])...)
	problem := s.expectLetters("seq", map[*kgo.Record]string{fatal[1]: "exhausted"})[fatal[1]].about["error"]
	if !strings.Contains(problem, "panic: assignment to entry in nil map") || !strings.Contains(problem, "service/main.go:") {
		t.Errorf("the letter does not say what panicked and where: %s", problem)
	}
	in.stop()
}

func TestEmbeddedStageLeavesTheProcessToItsService(t *testing.T) {
	s := newServiceScene(t, `
  - name: unwanted
    source: {topic: @in}
    sinks:
      - topic: @copies
`)
	addr, events := s.serveHTTP(), life("a") // The service listens there, and the engine must not.
	s.send("in", events[:2]...)
	first := s.launch("a", "serve", addr)
	s.expect("out", events[:2]...)
	s.awaitMetric(addr, "eosproc_last_commit_timestamp_seconds", 1)
	first.signal(syscall.SIGTERM)
	first.awaitExit(-1) // The signal ends it, as nothing catches that.

	second := s.launch("a", "serve", addr).awaitTasks(1)
	s.send("in", events[2:]...)
	s.expect("out", events...)
	second.signal(syscall.SIGUSR1)
	second.awaitExit(0)
	if strings.Contains(second.Log(), "logger=default") {
		t.Error("the engine wrote to the default logger")
	}
	if s.exists("copies") {
		t.Error("a stage ran that Options.Stages leaves out")
	}
}
