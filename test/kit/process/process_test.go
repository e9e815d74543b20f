//go:build unix

package process

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// shell starts a script, and waits until it has written something.
func shell(t *testing.T, options Options, script string) *Process {
	t.Helper()
	p, err := Start(exec.Command("sh", "-c", script), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	for p.Running() && p.Log() == "" {
		time.Sleep(time.Millisecond)
	}
	return p
}

func TestOnlyAnUnaskedExitIsReported(t *testing.T) {
	reported := make(chan error, 2)
	options := Options{Name: "it", LogFile: filepath.Join(t.TempDir(), "log"), OnUnaskedExit: func(err error) { reported <- err }}
	shell(t, options, "echo first life; exec sleep 600").Kill()
	options.PipeLog = true
	second := shell(t, options, "echo second life; echo no such store >&2; exit 3")
	if got, want := (<-reported).Error(), "it ended by itself (exit status 3): no such store"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := second.Log(), "second life\nno such store\n"; got != want {
		t.Errorf("the log is %q, want %q", got, want)
	}
}

func TestStopDemandsACleanExit(t *testing.T) {
	for onTerm, c := range map[string]struct {
		patience time.Duration
		want     string
	}{"exit 0": {time.Minute, ""}, "exit 1": {time.Minute, "exit status 1"}, ":": {50 * time.Millisecond, "still runs"}} {
		p := shell(t, Options{LogFile: filepath.Join(t.TempDir(), "log")}, "trap '"+onTerm+"' TERM; echo ready; while :; do sleep 0.01; done")
		err := p.Stop(c.patience)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || p.Running() {
			t.Errorf("with %q on SIGTERM: got %v, want %q and no process", onTerm, err, c.want)
		}
	}
}
