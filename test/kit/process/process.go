// Package process runs a program that a test, the benchmark or the demo must watch: an instance of
// eosproc, a broker or a peer. On Linux the program cannot outlive the process that started it.
package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Options say how a process is watched.
type Options struct {
	// Name stands for the process in errors, as in "instance 2".
	Name string
	// LogFile takes standard output and standard error, after what it holds already.
	LogFile string
	// PipeLog has the parent write the log, so that a limit on the child's file sizes does not stop it.
	PipeLog bool
	// OnUnaskedExit, if set, is called if the process ends before Kill, Stop or AllowExit was called.
	OnUnaskedExit func(error)
}

// Process is a program that was started. It is safe for concurrent use.
type Process struct {
	options Options
	cmd     *exec.Cmd
	// logStart is where this process's output starts in the log file.
	logStart int64
	exited   chan struct{}
	mayExit  atomic.Bool
}

// Start starts cmd, whose output and system attributes it sets.
func Start(cmd *exec.Cmd, options Options) (*Process, error) {
	log, err := os.OpenFile(options.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", options.Name, err)
	}
	p := &Process{options: options, cmd: cmd, exited: make(chan struct{})}
	p.logStart, _ = log.Seek(0, io.SeekEnd) // After a failure, Log merely shows earlier output too.
	cmd.Stdout = log
	if options.PipeLog {
		cmd.Stdout = io.MultiWriter(log) // For any writer but a file, exec makes a pipe.
	}
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, dieWithParent()
	started := make(chan error)
	go p.run(log, started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", options.Name, err)
	}
	return p, nil
}

func (p *Process) run(log *os.File, started chan<- error) {
	// Linux kills the child when the thread that started it ends, so that thread has to stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer log.Close()
	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = p.cmd.Wait() // ProcessState has the outcome.
	unasked := !p.mayExit.Load()
	close(p.exited)
	if unasked && p.options.OnUnaskedExit != nil {
		p.options.OnUnaskedExit(p.exitError("by itself"))
	}
}

func (p *Process) exitError(circumstance string) error {
	return fmt.Errorf("%s ended %s (%v): %s", p.options.Name, circumstance, p.cmd.ProcessState, LastLines(p.Log(), 1))
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal. It fails if the process has ended.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// AllowExit keeps OnUnaskedExit from being called.
func (p *Process) AllowExit() { p.mayExit.Store(true) }

// Kill sends SIGKILL, and waits until the process is gone.
func (p *Process) Kill() {
	p.AllowExit()
	_ = p.cmd.Process.Kill() // It fails only if the process is gone.
	<-p.exited
}

// Stop sends SIGTERM, and fails unless the process then exits cleanly. In any case it is gone afterwards.
func (p *Process) Stop(patience time.Duration) error {
	defer p.Kill()
	p.AllowExit()
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("send SIGTERM to %s: %w", p.options.Name, err)
	}
	return p.AwaitExit(0, patience)
}

// Wait waits for as long as the process runs, and says how it ended.
func (p *Process) Wait() *os.ProcessState {
	<-p.exited
	return p.cmd.ProcessState
}

// AwaitExit fails unless the process ends in time, and with this exit status.
func (p *Process) AwaitExit(status int, patience time.Duration) error {
	select {
	case <-p.exited:
	case <-time.After(patience):
		return fmt.Errorf("%s still runs after %v; it should have ended with exit status %d", p.options.Name, patience, status)
	}
	if p.cmd.ProcessState.ExitCode() != status {
		return p.exitError(fmt.Sprint("without the expected exit status ", status))
	}
	return nil
}

// Log returns all that the process has written so far.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.options.LogFile) // A missing log explains nothing, and is no further fault.
	return string(log[min(p.logStart, int64(len(log))):])
}

// LastLines returns the end of a program's output, where the cause of a failure usually is.
func LastLines(output string, count int) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
