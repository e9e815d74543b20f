package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/processor"
)

// comparison measures rows on one cluster.
type comparison struct {
	options
	harness           *bench.Harness
	inputs            map[bench.Load]*bench.Input
	machine, versions string
	failures          int
}

// compare measures the rows, and saves each as it ends, so that an interruption loses only one.
func compare(ctx context.Context, o options, chosen []row, all results) error {
	c := &comparison{options: o, inputs: map[bench.Load]*bench.Input{}, machine: describeMachine(), versions: describeVersions(ctx, o)}
	systems, err := c.systems(ctx, chosen)
	if err != nil {
		return err
	}
	brokers, dir := strings.Split(o.brokers, ","), ""
	if o.brokers == "" {
		cluster, err := startKafka(ctx)
		if err != nil {
			return err
		}
		defer cluster.Stop()
		brokers, dir = cluster.Addrs(), cluster.Dir()
	}
	if c.harness, err = bench.Connect(ctx, connection.Cluster{Brokers: brokers}); err != nil {
		return err
	}
	disconnect := sync.OnceFunc(c.harness.Close)
	defer disconnect()
	c.harness.Settle = func(ctx context.Context) error { return settle(ctx, dir) }
	if o.brokers == "" {
		// This broker is thrown away, so after Ctrl-C nothing need be cleaned up on it.
		defer context.AfterFunc(ctx, disconnect)()
		if err := c.warmBroker(ctx); err != nil {
			return err
		}
	}
	return errors.Join(c.measureRows(ctx, chosen, systems, all), c.dropInputs(ctx, nil))
}

func (c *comparison) measureRows(ctx context.Context, chosen []row, systems [][]bench.System, all results) error {
	for i, r := range chosen {
		if err := errors.Join(c.dropInputs(ctx, chosen[i:]), c.measureRow(ctx, r, systems[i], all)); err != nil {
			return err
		}
		if err := c.publish(rowNamed(r.name), all); err != nil {
			return err
		}
	}
	if c.failures > 0 {
		return fmt.Errorf("%d of the runs failed", c.failures)
	}
	return nil
}

// systems returns each row's systems. It finds a missing binary or a wrong topology before Kafka starts.
func (c *comparison) systems(ctx context.Context, chosen []row) ([][]bench.System, error) {
	systems := make([][]bench.System, len(chosen))
	for i, r := range chosen {
		for _, e := range r.entries {
			system, err := c.system(ctx, e)
			if err != nil {
				return nil, fmt.Errorf("%s/%s: %w", r.name, e.name, err)
			}
			systems[i] = append(systems[i], system)
		}
	}
	return systems, nil
}

func (c *comparison) system(ctx context.Context, e entry) (bench.System, error) {
	if e.peer != nil {
		return e.peer, nil
	}
	ours := e.eosproc()
	ours.Binary, ours.Env = c.binary, c.env
	if e.program != "" {
		ours.Binary = filepath.Join("bin", "bench-"+filepath.Base(e.program))
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", ours.Binary, e.program).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("build %s: %w\n%s", e.program, err, out)
		}
	}
	if _, err := exec.LookPath(ours.Binary); err != nil {
		return nil, fmt.Errorf("%w; build it with `make build`, or name another with -bin", err)
	}
	return ours.System, ours.Check()
}

func (e entry) eosproc() bench.Eosproc {
	ours := bench.Eosproc{Topology: []byte(e.topology), File: e.name, PassesAll: true, AllowCalls: true}
	for _, name := range e.handlers {
		ours.Handlers = append(ours.Handlers, processor.Handler{Name: name})
	}
	return ours
}

// warmBroker makes a new broker compile its paths for large transactions and for small ones.
func (c *comparison) warmBroker(ctx context.Context) error {
	fmt.Println("warming the broker up")
	input, err := c.input(ctx, c.scaled(base(func(l *bench.Load) { l.Events = 3_000_000 })))
	if err != nil {
		return err
	}
	if _, err := c.harness.Throughput(ctx, ceiling.peer, input, usual); err != nil {
		return err
	}
	_, err = c.harness.Latency(ctx, ceiling.peer, c.scaled(steady(12, 30)), 0)
	return err
}

// scaled shrinks the keys too where they are the point of a load, or would outnumber its events.
func (o options) scaled(load bench.Load) bench.Load {
	if o.scale == 1 {
		return load
	}
	load.Events = max(int64(float64(load.Events)*o.scale), 1000)
	if load.Keys > bench.Base.Keys {
		load.Keys = max(int(float64(load.Keys)*o.scale), 1000)
	} else {
		load.Keys = min(load.Keys, int(load.Events/10))
	}
	return load
}

func (o options) loadOf(r row, e entry) bench.Load { return o.scaled(cmp.Or(e.load, r.load)) }

func (o options) timingOf(r row) bench.Timing {
	timing := r.timing
	if r.kind == throughput && !r.whole {
		timing.Window = cmp.Or(timing.Window, o.window)
	}
	return timing
}

// measureRow runs each entry once in every round, so that a drift of the machine meets all alike.
func (c *comparison) measureRow(ctx context.Context, r row, systems []bench.System, all results) error {
	fresh := make([]measurement, len(r.entries))
	for i, e := range r.entries {
		fresh[i] = measurement{
			Date: time.Now().Format(time.DateOnly), Machine: c.machine, Versions: c.versions,
			Load: c.loadOf(r, e), Scale: c.scale, Timing: c.timingOf(r),
		}
	}
	for round := range c.rounds {
		for i, e := range r.entries {
			m, began := &fresh[i], time.Now()
			if m.Failure != "" || len(m.Rounds) > round {
				continue
			}
			figures, err := c.measure(ctx, r.kind, systems[i], *m)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				c.failures++
				m.Rounds = nil
				m.Failure, _, _ = strings.Cut(err.Error(), "\n")
				fmt.Printf("%s/%s FAILED: %v\n", r.name, e.name, err)
				continue
			}
			for _, result := range figures {
				m.Rounds = append(m.Rounds, result)
				fmt.Printf("%s/%s #%d: %s (took %.0f s)\n", r.name, e.name, len(m.Rounds), summary(r.kind, result), time.Since(began).Seconds())
			}
		}
	}
	for i, e := range r.entries {
		all.put(r.name, e.name, fresh[i])
	}
	return nil
}

// measure runs one round; a rebuild runs all of its rounds at once, on one changelog.
func (c *comparison) measure(ctx context.Context, kind kind, system bench.System, m measurement) ([]bench.Result, error) {
	var result bench.Result
	var err error
	switch kind {
	case rebuild:
		return c.harness.Rebuild(ctx, system, m.Load, c.rounds)
	case idle:
		result, err = c.harness.Idle(ctx, system, m.Load, m.Timing.Window)
	case latency:
		result, err = c.harness.Latency(ctx, system, m.Load, m.Timing.WarmUp)
	case throughput:
		var input *bench.Input
		if input, err = c.input(ctx, m.Load); err == nil {
			result, err = c.harness.Throughput(ctx, system, input, m.Timing)
		}
	}
	result.Checked = nil // It is the same for every round, and the docs say it.
	return []bench.Result{result}, err
}

func summary(kind kind, result bench.Result) string {
	var parts []string
	for _, m := range metricsOf[kind] {
		parts = append(parts, m.name+" "+m.withUnit(m.of(result)))
	}
	if result.Unsteady {
		parts = append(parts, "too short to be steady")
	} else if kind == throughput {
		parts = append(parts, fmt.Sprintf("%.2f cores over %.1f s", result.Cores, result.Seconds))
	}
	return strings.Join(parts, ", ")
}

// input loads a load the first time that it is needed.
func (c *comparison) input(ctx context.Context, load bench.Load) (*bench.Input, error) {
	if input := c.inputs[load]; input != nil {
		return input, nil
	}
	input, err := c.harness.Preload(ctx, load, c.keepInput)
	if err == nil {
		c.inputs[load] = input
	}
	return input, err
}

// dropInputs deletes the inputs that none of the rows to come reads.
func (c *comparison) dropInputs(ctx context.Context, toCome []row) (err error) {
	for load, input := range c.inputs {
		reads := func(r row) bool {
			return slices.ContainsFunc(r.entries, func(e entry) bool { return c.loadOf(r, e) == load })
		}
		if !c.keepInput && !slices.ContainsFunc(toCome, reads) {
			delete(c.inputs, load)
			err = errors.Join(err, c.harness.Remove(ctx, input))
		}
	}
	return err
}

// publish prints how a row stands against its targets, and saves it.
func (c *comparison) publish(r row, all results) error {
	for _, t := range r.targets {
		if o := t.judge(r, all); o.measured != "" {
			fmt.Printf("  %s: %s: %s\n", strings.ReplaceAll(o.verdict, "*", ""), o.target, o.measured)
		}
	}
	if c.noSave {
		return nil
	}
	if err := all.write(resultsFile); err != nil {
		return err
	}
	return render(docsFolder, all)
}
