package demo

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// worker is `eosproc run` in a process of its own.
type worker struct {
	process *os.Process
	exited  chan struct{}
	log     bytes.Buffer // may be read once exited is closed
}

func startWorker(topologyFile, stateDir, httpAddress string) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, to start it as a worker: %w", err)
	}
	w := &worker{exited: make(chan struct{})}
	cmd := exec.Command(self, "run", "-f", topologyFile, "--state-dir", stateDir, "--http="+httpAddress, "--for-demo")
	cmd.Stderr = &w.log
	cmd.WaitDelay = time.Second
	// The pipe closes when this process ends, however it ends, and the worker then stops.
	if _, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a worker: %w", err)
	}
	w.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(w.exited)
	}()
	return w, nil
}

// kill sends SIGKILL, and waits until the process is gone.
func (w *worker) kill() {
	_ = w.process.Kill()
	<-w.exited
}

func (w *worker) stoppedError() error {
	return fmt.Errorf("the worker stopped by itself: %s", w.lastWords())
}

// lastWords is the last line that an exited worker wrote.
func (w *worker) lastWords() []byte {
	log := bytes.TrimSpace(w.log.Bytes())
	return log[bytes.LastIndexByte(log, '\n')+1:]
}
