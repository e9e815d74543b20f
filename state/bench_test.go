//go:build unix

package state

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

func processCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func benchDir(b *testing.B, memoryMiB int64) *Dir {
	d, err := OpenDir(b.TempDir(), Options{Memory: memoryMiB << 20, Logger: slog.New(slog.DiscardHandler)})
	must(b, err)
	return d
}

// inStores runs work on a goroutine for each store, and returns the process's
// CPU time up to the end of the last apply.
func inStores(b *testing.B, d *Dir, count int, work func(task int, s *Store)) time.Duration {
	stores := make([]*Store, count)
	for task := range stores {
		stores[task] = mustOpen(b, d, int32(task))
	}
	start := processCPU(b)
	var tasks sync.WaitGroup
	for task, s := range stores {
		tasks.Go(func() {
			work(task, s)
			_ = s.committed.applyAll() // Err is checked below
		})
	}
	tasks.Wait()
	cpu := processCPU(b) - start
	for _, s := range stores {
		must(b, s.Err())
	}
	b.ReportMetric(float64(d.Stats().CacheBytes>>20), "cache-MiB")
	b.ReportMetric(float64(d.Stats().DiskBytes>>20), "disk-MiB")
	must(b, d.Close())
	return cpu
}

// touch is a key's number above three bits that count its records so far.
type touch uint32

// key looks like "kORD-0012345".
func (t touch) key(buffer *[13]byte, space byte) []byte {
	*buffer = [13]byte{space, 'O', 'R', 'D', '-'}
	for i, n := 12, t>>3; i > 4; i, n = i-1, n/10 {
		buffer[i] = '0' + byte(n%10)
	}
	return buffer[:]
}

func (t touch) valueBytes() int { return 10 + 6*int(t&7) }

type load struct {
	name                        string
	stores, records, hot, batch int
	memoryMiB                   int64
}

// plan lists the distinct keys of each batch of one store. Records fall on the
// hot keys at random, and a key gives way to a new one after four or five.
func (l load) plan() (batches [][]touch) {
	r := rand.New(rand.NewPCG(1, 2))
	type slot struct {
		now       touch
		batch, at int32
	}
	slots, keys := make([]slot, l.hot/l.stores), touch(0)
	for left := l.records / l.stores; left > 0; left -= l.batch {
		var batch []touch
		for range min(left, l.batch) {
			s := &slots[r.IntN(len(slots))]
			if s.now == 0 || s.now&7 == 4+s.now>>3&1 {
				keys++
				*s = slot{now: keys << 3}
			}
			if s.batch != int32(len(batches)+1) {
				s.batch, s.at = int32(len(batches)+1), int32(len(batch))
				batch = append(batch, 0)
			}
			s.now++
			batch[s.at] = s.now
		}
		batches = append(batches, batch)
	}
	return batches
}

// run does what a task does with its store.
func (l load) run(s *Store, plan [][]touch) {
	// The timer would fire after this many records at the whole engine's speed.
	const recordsPerApply = 10_000_000
	var buffer [13]byte
	var sealed *Changes
	var held []touch
	value := make([]byte, 300)
	for n, batch := range plan {
		for start := 0; start < len(batch); start += 4096 {
			part := batch[start:min(start+4096, len(batch))]
			s.Prefetch(func(yield func([]byte) bool) {
				for i := 0; i < len(part) && yield(part[i].key(&buffer, 'k')); {
					i++
				}
			})
			for _, t := range part {
				s.Get(t.key(&buffer, 'k'))
			}
		}
		for _, t := range held {
			s.Get(t.key(&buffer, 's'))
			s.Delete(t.key(&buffer, 's'))
			s.Delete(t.key(&buffer, 'w'))
		}
		held = batch[:min(len(batch), l.batch/50)]
		for _, t := range held {
			s.Set(t.key(&buffer, 's'), value)
			s.Set(t.key(&buffer, 'w'), nil)
		}
		s.Scan([]byte("t"), []byte("t1"), func(_, _ []byte) bool { return true })
		for _, t := range batch {
			binary.LittleEndian.PutUint64(value, uint64(t)*0x9e3779b97f4a7c15)
			s.Set(t.key(&buffer, 'k'), value[:t.valueBytes()])
		}
		if sealed != nil {
			sealed.Committed(int64(n))
		}
		sealed = s.Seal()
		if (n+1)%(recordsPerApply/l.stores/l.batch) == 0 {
			s.mu.Lock()
			s.committed.startApply(s.committed.cache.OpenGeneration())
			s.mu.Unlock()
		}
	}
	sealed.Committed(int64(len(plan)))
}

// BenchmarkLoad reports all the process's CPU, with applies and compactions,
// for each input record. Run it with -benchtime 1x.
func BenchmarkLoad(b *testing.B) {
	for _, l := range []load{
		{"base", 12, 12e6, 100e3, 50e3, 400},
		{"small-memory", 12, 12e6, 100e3, 10e3, 80},
		{"1-store", 1, 12e6, 100e3, 50e3, 400},
		{"64-stores", 64, 12e6, 100e3, 10e3, 400},
		{"3M-hot", 12, 12e6, 3e6, 50e3, 400},
		{"10M-hot", 12, 12e6, 10e6, 50e3, 400},
		{"27M-keys", 12, 120e6, 100e3, 50e3, 400},
	} {
		b.Run(l.name, func(b *testing.B) {
			plan := l.plan()
			for b.Loop() {
				d := benchDir(b, l.memoryMiB)
				cpu := inStores(b, d, l.stores, func(_ int, s *Store) { l.run(s, plan) })
				b.ReportMetric(float64(cpu)/float64(l.records), "cpu-ns/record")
				b.ReportMetric(float64(d.Stats().Reads)/float64(l.records), "reads/record")
				b.ReportMetric(float64(d.Stats().AppliedKeys)/float64(l.records), "writes/record")
			}
		})
	}
}

func restoreKeys(s *Store, keys int) {
	var buffer [13]byte
	value := append([]byte{recordFormat}, make([]byte, 30)...)
	for offset := range keys {
		scattered := touch(offset*7919%keys) << 3
		if s.Restore(scattered.key(&buffer, 'k'), value, int64(offset)) != nil {
			return
		}
	}
}

func BenchmarkRebuild(b *testing.B) {
	const keys, stores = 5_000_000, 12
	for b.Loop() {
		cpu := inStores(b, benchDir(b, 400), stores, func(_ int, s *Store) { restoreKeys(s, keys/stores) })
		b.ReportMetric(float64(cpu)/keys, "cpu-ns/key")
	}
}

func BenchmarkEmptyScan(b *testing.B) {
	d := benchDir(b, 32)
	s := mustOpen(b, d, 0)
	restoreKeys(s, 1_000_000)
	for b.Loop() {
		s.Scan([]byte("i0"), []byte("i1"), func(_, _ []byte) bool { return true })
	}
	must(b, d.Close())
}

func BenchmarkIdle(b *testing.B) {
	d := benchDir(b, 400)
	for task := range int32(64) {
		restoreKeys(mustOpen(b, d, task), 10)
	}
	runtime.GC()
	start, cpu := time.Now(), processCPU(b)
	for b.Loop() {
		time.Sleep(2 * time.Second)
	}
	b.ReportMetric(100*float64(processCPU(b)-cpu)/float64(time.Since(start)), "%core")
	must(b, d.Close())
}
