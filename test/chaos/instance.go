//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eosproc/eosproc/test/kit/apache"
)

// An instance is a folder, and one eosproc process after another in it. One fault at a time uses it.
type instance struct {
	rig       *rig
	number    int
	dir, http string
	onTmpfs   bool
	log       instanceLog

	process *os.Process
	exited  chan struct{}
	state   func() *os.ProcessState
	mayExit *atomic.Bool
}

func (in *instance) String() string   { return fmt.Sprint("instance ", in.number) }
func (in *instance) stateDir() string { return filepath.Join(in.dir, "state") }

func (r *rig) newInstance(number int) (_ *instance, err error) {
	in := &instance{rig: r, number: number, dir: filepath.Join(r.dir, fmt.Sprint("instance-", number))}
	if err := os.MkdirAll(in.stateDir(), 0o755); err != nil {
		return nil, err
	}
	if in.log.file, err = os.Create(in.dir + ".log"); err != nil {
		return nil, err
	}
	port, err := apache.Listen(0)
	if err != nil {
		return nil, err
	}
	defer port.Close()
	in.http = port.Addr().String()
	in.onTmpfs = number != survivor && !r.noMount && !r.recovery && in.mountTmpfs() == nil
	r.onClose(func() {
		in.kill()
		in.log.file.Close()
		if in.onTmpfs {
			_ = syscall.Unmount(in.stateDir(), syscall.MNT_DETACH)
		}
	})
	return in, os.WriteFile(filepath.Join(in.dir, "topology.yaml"), topology, 0o644)
}

// start runs a process. If it exits unasked, the run fails.
func (in *instance) start() error {
	r, mayExit := in.rig, new(atomic.Bool)
	cmd := exec.Command(r.binary, "run", "--http", in.http)
	cmd.Dir, cmd.Stdout, cmd.Stderr = in.dir, &in.log, &in.log
	cmd.Env = append(os.Environ(), "KAFKA_BROKERS="+strings.Join(r.proxy.Addrs(in.number), ","),
		"XDG_STATE_HOME="+in.dir, "SERVICE_URL="+r.service.URL, "COMMIT_INTERVAL="+r.commitInterval, fmt.Sprintf("MEMORY=%dMiB", memoryMiB))
	exited, err := apache.StartChild(cmd)
	if err != nil {
		return err
	}
	in.process, in.exited, in.mayExit, in.state = cmd.Process, exited, mayExit, func() *os.ProcessState { return cmd.ProcessState }
	go func() {
		if <-exited; !mayExit.Load() {
			r.fail(fmt.Errorf("%v exited unasked (%v): %s", in, cmd.ProcessState, in.log.lastLine()))
		}
	}()
	return nil
}

func (in *instance) kill() {
	if in.process != nil {
		in.mayExit.Store(true)
		_ = in.process.Kill()
		<-in.exited
	}
}

// stop sends SIGTERM, and demands a clean exit.
func (in *instance) stop() error {
	in.mayExit.Store(true)
	_ = in.process.Signal(syscall.SIGTERM)
	select {
	case <-in.exited:
	case <-time.After(patience):
		return fmt.Errorf("%v still runs %v after SIGTERM", in, patience)
	}
	if !in.state().Success() {
		return fmt.Errorf("%v ended with %v after SIGTERM: %s", in, in.state(), in.log.lastLine())
	}
	return nil
}

// instanceLog takes an instance's output through a pipe, which a limit on file sizes does not reach.
type instanceLog struct {
	file   *os.File
	mu     sync.Mutex
	recent []byte // since the last forget
}

func (l *instanceLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = append(l.recent, text...)
	return l.file.Write(text)
}

func (l *instanceLog) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = nil
}

func (l *instanceLog) says(words string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Contains(l.recent, []byte(words))
}

func (l *instanceLog) lastLine() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := bytes.TrimSpace(l.recent)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
