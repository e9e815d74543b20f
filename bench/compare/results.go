package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/eosproc/eosproc/bench"
)

// results holds measurements by row and entry, so that one can be repeated without the others.
type results map[string]map[string]measurement

// measurement is the rounds of one entry, and all that is needed to repeat them.
type measurement struct {
	Date     string     `json:"date"`
	Machine  string     `json:"machine"`
	Versions string     `json:"versions"`
	Load     bench.Load `json:"load"`
	// Scale is the share of the row's load that was used.
	Scale  float64        `json:"scale"`
	Timing bench.Timing   `json:"timing"`
	Rounds []bench.Result `json:"rounds"`
	// Failure is the error of any round. If it is set, there are no figures.
	Failure string `json:"failure,omitempty"`
}

func readResults(file string) (results, error) {
	all := results{}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return all, nil
}

func (all results) write(file string) error {
	text, err := json.MarshalIndent(all, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}

func (all results) find(row, entry string) measurement { return all[row][entry] }

func (all results) put(row, entry string, m measurement) {
	if all[row] == nil {
		all[row] = map[string]measurement{}
	}
	all[row][entry] = m
}

// usable reports whether the measurement has figures that may be compared.
func (m measurement) usable() bool {
	return len(m.Rounds) > 0 && !slices.ContainsFunc(m.Rounds, func(r bench.Result) bool { return r.Unsteady })
}

// sorted returns each round's figure, the least first.
func (m measurement) sorted(figure metric) (values []float64) {
	for _, round := range m.Rounds {
		values = append(values, figure.of(round))
	}
	slices.Sort(values)
	return values
}

// median is the median of the rounds' figures, or zero if there are none.
func (m measurement) median(figure metric) float64 {
	values := m.sorted(figure)
	if len(values) == 0 {
		return 0
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func describeMachine() string {
	text := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		text += " of " + cpus[0].ModelName
	}
	if info, err := proc.Meminfo(); err == nil && info.MemTotalBytes != nil {
		text += fmt.Sprintf(", %.0f GiB", float64(*info.MemTotalBytes)/(1<<30))
	}
	return text
}
