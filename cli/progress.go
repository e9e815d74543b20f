package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar that shows only in a terminal, and only if the work takes more than a moment.
type progress struct {
	// out is nil if the output is not a terminal.
	out   io.Writer
	label string
	began time.Time
	bar   *progressbar.ProgressBar

	// lines, if set, takes a line every lineEvery where no bar can show.
	lines    io.Writer
	lastLine time.Time
}

func newProgress(out io.Writer, label string) *progress {
	if !isTerminal(out) {
		out = nil
	}
	return &progress{out: out, label: label, began: time.Now()}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

const lineEvery = 10 * time.Second

// orLines makes long work show in a log too.
func (p *progress) orLines(out io.Writer) *progress {
	if !p.shows() {
		p.lines, p.lastLine = out, p.began
	}
	return p
}

func (p *progress) shows() bool { return p.out != nil }

// setPhase starts the bar afresh whenever the phase changes.
func (p *progress) setPhase(phase string, done, total int64) {
	if phase != p.label {
		p.clear()
		p.label = phase
	}
	p.set(done, total)
}

// set moves the bar, and removes it when done reaches total.
func (p *progress) set(done, total int64) {
	if done >= total {
		p.clear()
		return
	}
	if p.lines != nil && time.Since(p.lastLine) >= lineEvery {
		p.lastLine = time.Now()
		printLine(p.lines, "progress: %s, %d of %d", p.label, done, total)
	}
	if !p.shows() || time.Since(p.began) < 300*time.Millisecond {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetDescription(p.label), progressbar.OptionThrottle(100*time.Millisecond))
	}
	if p.bar.GetMax64() != total {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
