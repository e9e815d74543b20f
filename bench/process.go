package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/eosproc/eosproc/test/kit/apache"
)

// process is one running instance of a system.
type process struct {
	cmd      *exec.Cmd
	log      string
	exited   chan struct{}
	stopping atomic.Bool
}

// startProcess calls died if the process ends before it is stopped.
func startProcess(cmd *exec.Cmd, logFile string, died func(error)) (*process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p := &process{cmd: cmd, log: logFile}
	if p.exited, err = apache.StartChild(cmd); err != nil {
		return nil, fmt.Errorf("start the system: %w", err)
	}
	go func() {
		if <-p.exited; !p.stopping.Load() {
			died(fmt.Errorf("the system ended by itself (%v)", cmd.ProcessState))
		}
	}()
	return p, nil
}

// stop asks the process to end, kills it if it does not, and waits until it is gone.
func (p *process) stop() {
	if p.stopping.Swap(true) {
		return
	}
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(time.Minute):
		}
	}
	_ = p.cmd.Process.Kill() // it fails if the process is gone
	<-p.exited
}

// lastLines returns the end of the process's log.
func (p *process) lastLines() []byte {
	log, _ := os.ReadFile(p.log) // a missing log explains nothing, and is no further fault
	lines := bytes.SplitAfter(log, []byte("\n"))
	return bytes.TrimSpace(bytes.Join(lines[max(0, len(lines)-16):], nil))
}

// cpuSeconds is the user and system time so far of all its threads, or zero where there is no /proc.
func (p *process) cpuSeconds() float64 {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.CPUTime()
}

// peakMemory is the most bytes that were resident so far, or zero where there is no /proc. The figure that
// wait(2) gives is no use: a child inherits it from its parent.
func (p *process) peakMemory() int64 {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0
	}
	status, _ := proc.NewStatus()
	return int64(status.VmHWM)
}
