package process

import (
	"time"

	"github.com/prometheus/procfs"
)

// CPUSeconds is the user and system time so far of all the process's threads. It is zero once the
// process has ended, and where there is no /proc.
func (p *Process) CPUSeconds() float64 {
	proc, err := procfs.NewProc(p.PID())
	if err != nil || !p.Running() {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.CPUTime()
}

// PeakMemory is the most bytes that were resident so far, or zero as for CPUSeconds. The figure that
// wait(2) gives is no use, because a child inherits it from its parent.
func (p *Process) PeakMemory() int64 {
	proc, err := procfs.NewProc(p.PID())
	if err != nil || !p.Running() {
		return 0
	}
	status, _ := proc.NewStatus()
	return int64(status.VmHWM)
}

// AwaitPeakMemory waits for the process to end, and returns its PeakMemory at the last look. That misses
// only what the process gained in its last few milliseconds.
func (p *Process) AwaitPeakMemory() (peak int64) {
	look := time.NewTicker(5 * time.Millisecond)
	defer look.Stop()
	for {
		peak = max(peak, p.PeakMemory())
		select {
		case <-p.exited:
			return peak
		case <-look.C:
		}
	}
}
