package simulation

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/eosproc/eosproc/test/kit/crashfs"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

const (
	stateDir = "/state"
	// otherInstance runs a topology's second stage, so that either can stop alone.
	otherInstance = 2
)

// process is one life of an instance.
type process struct {
	*world
	instance int
	log      *slog.Logger
	disk     *crashfs.FS
	// careless is set if the topology has an edit that the stage must not accept.
	careless bool

	alive context.Context
	kill  context.CancelFunc
	// stop does what SIGTERM would.
	stop context.CancelFunc

	ending sync.Once
	end    ending
	// left is the disk as a crash left it.
	left *crashfs.FS

	// The world's lock guards these.
	frozenUntil     time.Time
	onlyGroupFrozen bool
	diskFullUntil   time.Time
}

// ending is what happens between a process's end and the next one's start.
type ending struct {
	downtime time.Duration
	// survives is the percentage of the unsynced data that stays on the disk.
	survives int
	damage   damage
	dice     dice
}

type damage string

const (
	unharmed     damage = ""
	corrupted    damage = "a store's file is corrupt"
	storesWiped  damage = "the stores are wiped"
	diskReplaced damage = "the disk is replaced"
)

// supervise keeps an instance running, as an init system would, until the run is over.
func (w *world) supervise(instance int) {
	for disk, life := crashfs.New(), 1; w.running.Err() == nil; life++ {
		p := &process{world: w, instance: instance, disk: disk, log: w.log.With("instance", instance, "life", life)}
		p.alive, p.kill = context.WithCancel(context.Background())
		stopping, stop := context.WithCancel(w.running)
		p.stop = stop
		if !w.admit(p) {
			return
		}
		w.engines.Go(func() { p.run(stopping) })
		<-p.alive.Done()
		stop() // What is left of a dead process can reach nothing, and only has to unwind.
		disk = p.harm(p.left)
		_ = await(w.running, time.After(p.end.downtime))
	}
}

// admit waits while p's instance is kept down, and reports whether the run still goes on.
func (w *world) admit(p *process) bool {
	for {
		w.mu.Lock()
		down := w.downUntil[p.instance]
		if down == nil {
			w.processes[p.instance] = p
		}
		w.mu.Unlock()
		if down == nil || await(w.running, down) != nil {
			return down == nil
		}
	}
}

func (w *world) start(instances ...int) {
	for _, instance := range instances {
		w.engines.Go(func() { w.supervise(instance) })
	}
}

// stageInstances lists the instances that run the stage named stage.
func (w *world) stageInstances() []int { return []int{0, 1}[:w.Instances] }

// keepDown stops or crashes instances, and starts none of them again until resume is called.
func (w *world) keepDown(d dice, instances ...int) (resume func()) {
	down := make(chan struct{})
	w.mu.Lock()
	for _, instance := range instances {
		w.downUntil[instance] = down
	}
	w.mu.Unlock()
	for _, instance := range instances {
		w.end(instance, newEnding(d), d.percent(60))
	}
	for _, instance := range instances {
		if p := w.process(instance); p != nil && await(p.alive, time.After(patience)) == nil {
			w.fail("an engine did not stop")
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, instance := range instances {
			delete(w.downUntil, instance)
		}
		close(down)
	}
}

// share returns the part of a topology that p's instance runs.
func (p *process) share(whole *plan.Plan) *plan.Plan {
	part := *whole
	part.Stages = slices.DeleteFunc(slices.Clone(part.Stages), func(s *plan.Stage) bool { return (s.Name == "stage") == (p.instance == otherInstance) })
	return &part
}

func (p *process) run(ctx context.Context) {
	compiled := *p.topology(p)
	compiled.Cluster.Dial = p.dial
	engine := txn.New(&compiled, p.log)
	engine.Stores.FS, engine.Stores.Memory = errorfs.Wrap(p.disk, errorfs.InjectorFunc(p.beforeDiskOp)), p.StoreMemory
	err := engine.Run(ctx)
	p.log.Info("simulator: the process exits", "error", err)
	if err != nil && p.alive.Err() == nil && !p.mayExitWith(err) {
		p.fail("the engine stopped, and asks for help: %v", err)
	}
	p.crash(ending{downtime: time.Second, survives: 100, dice: newDice(0, 0)})
}

// mayExitWith accepts the loud stops that a restart cures.
func (p *process) mayExitWith(err error) bool {
	return errors.Is(err, errDiskFull) || p.careless && strings.Contains(err.Error(), "the steps were edited") ||
		strings.Contains(err.Error(), "Kafka at") || strings.Contains(err.Error(), "cannot be reached")
}

// crash cuts the process off for good. Only what its disk had at this instant outlives it.
func (p *process) crash(end ending) {
	p.ending.Do(func() { p.end = end })
	p.crashing.Lock()
	defer p.crashing.Unlock()
	if p.alive.Err() == nil {
		p.left = p.disk.Crash(end.survives, end.dice.Rand)
		p.kill()
	}
}

func (p *process) terminate(end ending) {
	p.ending.Do(func() { p.end = end })
	p.stop()
}

func (p *process) freeze(d time.Duration, onlyGroup bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozenUntil, p.onlyGroupFrozen = time.Now().Add(d), onlyGroup
}

func (p *process) harm(disk *crashfs.FS) *crashfs.FS {
	stores := stateDir + "/stores"
	files := filesUnder(disk, stores)
	switch {
	case p.end.damage == unharmed || len(files) == 0:
		return disk
	case p.end.damage == corrupted && p.Bulky: // Pebble searches a bad block for the flipped bit, which takes too long in a large one.
		return disk
	case p.end.damage == diskReplaced:
		disk = crashfs.New()
	case p.end.damage == storesWiped:
		p.must(disk.RemoveAll(stores))
	default:
		p.must(flipByte(disk, pick(p.end.dice, files...), p.end.dice))
	}
	p.count(string(p.end.damage), false)
	return disk
}

// filesUnder lists the files that are not empty.
func filesUnder(disk vfs.FS, path string) (files []string) {
	if info, err := disk.Stat(path); err != nil || !info.IsDir() && info.Size() == 0 {
		return nil
	} else if !info.IsDir() {
		return []string{path}
	}
	names, _ := disk.List(path)
	for _, name := range slices.Sorted(slices.Values(names)) {
		files = append(files, filesUnder(disk, path+"/"+name)...)
	}
	return files
}

func flipByte(disk vfs.FS, path string, d dice) error {
	file, err := disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	at := d.IntN(len(content))
	_, err = file.WriteAt([]byte{^content[at]}, int64(at))
	return errors.Join(err, file.Sync())
}
