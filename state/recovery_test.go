package state

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/eosproc/eosproc/state/internal/disk"
	"github.com/eosproc/eosproc/test/kit/crashfs"
)

const storePath = "/data/stores/stage/0"

// scene is a state folder that holds one closed store of 3,000 keys at position 7.
type scene struct {
	*testing.T
	fs  *crashfs.FS
	now time.Time
	log bytes.Buffer
	dir *Dir
}

func newScene(t *testing.T) *scene {
	c := &scene{T: t, fs: crashfs.New(), now: time.Unix(1e9, 0)}
	c.reopenDir()
	t.Cleanup(func() { must(t, c.dir.Close()) })
	s := mustOpen(t, c.dir, 0)
	setRange(s, 0, 3000, "value")
	s.Seal().Committed(7)
	c.reopenDir()
	return c
}

func (c *scene) reopenDir() {
	if c.dir != nil {
		must(c, c.dir.Close())
	}
	c.log.Reset()
	c.dir = mustOpenDir(c, Options{FS: c.fs, Now: func() time.Time { return c.now }, Logger: slog.New(slog.NewJSONHandler(&c.log, nil))})
}

func (c *scene) expectRebuilt(s *Store, reason string) {
	c.Helper()
	expectScans(c, s, nil)
	if log := c.log.String(); s.Position() != 0 || strings.Count(log, `"reason"`) != 1 || !strings.Contains(log, `"reason":"`+reason) {
		c.Fatalf("want position 0 and one reason, %q; got %d and %s", reason, s.Position(), log)
	}
}

// damage changes the store's Pebble files whose paths contain part.
func (c *scene) damage(part string, change func(path string, data []byte)) {
	names, err := c.fs.List(storePath + "/pebble")
	must(c, err)
	for _, name := range names {
		if path := storePath + "/pebble/" + name; strings.Contains(path, part) {
			data, err := c.fs.UnsafeGetFileDataBuffer(path)
			must(c, err)
			change(path, data)
		}
	}
}

func TestUnprovenStoreIsRebuilt(t *testing.T) {
	remove := func(c *scene) func(string, []byte) {
		return func(path string, _ []byte) { must(c, c.fs.Remove(path)) }
	}
	for name, test := range map[string]struct {
		reason string
		change func(c *scene, id *Identity)
	}{
		"deleted":          {reasonMissing, func(c *scene, _ *Identity) { must(c, c.fs.RemoveAll(storePath)) }},
		"another cluster":  {reasonForeign, func(_ *scene, id *Identity) { id.Cluster = "other" }},
		"another task":     {reasonForeign, func(_ *scene, id *Identity) { id.Partition++ }},
		"another topic":    {reasonForeign, func(_ *scene, id *Identity) { id.Changelog[15]++ }},
		"away too long":    {reasonTooOld, func(c *scene, _ *Identity) { c.now = c.now.Add(testMaxAge + time.Second) }},
		"table deleted":    {reasonCorrupt, func(c *scene, _ *Identity) { c.damage(".sst", remove(c)) }},
		"manifest deleted": {reasonCorrupt, func(c *scene, _ *Identity) { c.damage("/MANIFEST", remove(c)) }},
		"table zeroed":     {reasonCorrupt, func(c *scene, _ *Identity) { c.damage(".sst", func(_ string, data []byte) { clear(data) }) }},
		"format garbled": {reasonCorrupt, func(c *scene, _ *Identity) {
			must(c, disk.Folder{FS: c.fs, Path: storePath}.Write(disk.FormatFile, "?"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c, id := newScene(t), testIdentity
			test.change(c, &id)
			s, err := c.dir.Open("stage", 0, id, testMaxAge)
			must(t, err)
			c.expectRebuilt(s, test.reason)
		})
	}
}

func TestCorruptionFoundByAReadEndsTheStore(t *testing.T) {
	c := newScene(t)
	c.damage(".sst", func(_ string, data []byte) { data[100] ^= 1 })
	s := mustOpen(t, c.dir, 0)
	if got := s.Get(numberedKey(0)); got != nil || s.Err() == nil {
		t.Fatalf("Get = %q with error %v", got, s.Err())
	}
	if got := s.Get(numberedKey(2999)); got != nil {
		t.Fatalf("a failed store returned %q", got)
	}
	c.reopenDir()
	c.expectRebuilt(mustOpen(t, c.dir, 0), reasonCorrupt)
}

func TestNewerStoreFailsToOpenAndIsKept(t *testing.T) {
	c := newScene(t)
	must(t, disk.Folder{FS: c.fs, Path: storePath}.Write(disk.FormatFile, "2"))
	if _, err := c.dir.Open("stage", 0, testIdentity, testMaxAge); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("Open: %v", err)
	}
	must(t, disk.Folder{FS: c.fs, Path: storePath}.Write(disk.FormatFile, "\ufeff1\r"))
	expectContents(t, mustOpen(t, c.dir, 0), numberedRange(0, 3000, "value"))
}

func TestAge(t *testing.T) {
	record := func(c *scene, s *Store) { must(c, s.Restore([]byte("k"), []byte{recordFormat}, 8)) }
	for name, test := range map[string]struct {
		fromEmpty bool
		act       func(c *scene, s *Store)
		kept      bool
	}{
		"a commit renews it":              {false, func(_ *scene, s *Store) { s.Seal().Committed(9) }, true},
		"catching up renews it":           {false, func(c *scene, s *Store) { must(c, s.Restored(7)) }, true},
		"part of a tail does not":         {false, record, false},
		"a rebuild counts from its start": {true, record, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t)
			if test.fromEmpty {
				must(t, c.fs.RemoveAll(storePath))
			}
			s := mustOpen(t, c.dir, 0)
			c.now = c.now.Add(testMaxAge)
			test.act(c, s)
			must(t, s.Close())
			if s = mustOpen(t, c.dir, 0); s.Position() == 0 {
				t.Fatal("rebuilt before its time")
			}
			must(t, s.Close())
			c.now = c.now.Add(time.Second)
			if kept := mustOpen(t, c.dir, 0).Position() != 0; kept != test.kept {
				t.Fatalf("kept = %v", kept)
			}
		})
	}
}

// commitRounds makes the store's contents a function of its position.
func commitRounds(s *Store, rounds int) {
	for round := 1; round <= rounds && s.Err() == nil; round++ {
		for i := range 20 {
			s.Delete(numberedKey((round-1)*20 + i))
		}
		setRange(s, round*20, round*20+200, fmt.Sprint("round ", round))
		s.Seal().Committed(int64(round))
	}
}

func expectSomeRound(t *testing.T, fs vfs.FS) (round int) {
	t.Helper()
	d := mustOpenDir(t, Options{FS: fs})
	s := mustOpen(t, d, 0)
	var want map[string]string
	if round = int(s.Position()); round > 0 {
		want = numberedRange(round*20, round*20+200, fmt.Sprint("round ", round))
	}
	expectContents(t, s, want)
	must(t, d.Close())
	return round
}

func TestPowerCutAtAnyWriteLeavesAnEarlierPosition(t *testing.T) {
	fs, random := crashfs.New(), rand.New(rand.NewPCG(1, 1))
	var mu sync.Mutex
	var crashes []*crashfs.FS
	d := mustOpenDir(t, Options{Memory: 1, FS: errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, fs.Crash(50*random.IntN(3), random))
		}
		return nil
	}))})
	s := mustOpen(t, d, 0)
	commitRounds(s, 12)
	must(t, s.Destroy())
	must(t, d.Close())
	seen := map[int]bool{}
	for _, crashed := range crashes {
		seen[expectSomeRound(t, crashed)] = true
	}
	if len(seen) < 12 {
		t.Fatalf("%d crashes reopened only at %v", len(crashes), seen)
	}
}

func TestFullDiskAtAnyWriteEndsOnlyTheStore(t *testing.T) {
	for allowed := int64(0); ; allowed++ {
		fs := crashfs.New()
		var writes atomic.Int64
		d, err := OpenDir("/data", Options{Memory: 1, Logger: slog.New(slog.DiscardHandler), FS: errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
			switch op.Kind {
			case errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileSync, errorfs.OpMkdirAll:
				if writes.Add(1) > allowed {
					return syscall.ENOSPC
				}
			default:
			}
			return nil
		}))})
		if err == nil {
			var s *Store
			if s, err = d.Open("stage", 0, testIdentity, testMaxAge); err == nil {
				commitRounds(s, 11)
				err = errors.Join(s.committed.applyAll(), s.Err())
			}
			_ = d.Close() // it may meet the full disk too
		}
		round := expectSomeRound(t, fs)
		if (err == nil && round != 11) || (err != nil && !errors.Is(err, syscall.ENOSPC)) {
			t.Fatalf("with %d writes: at round %d with error %v", allowed, round, err)
		}
		if writes.Load() <= allowed {
			return
		}
	}
}

func TestStoreOnAFullDiskFailsToOpenAndIsKept(t *testing.T) {
	fs := crashfs.New()
	d := mustOpenDir(t, Options{FS: fs})
	commitRounds(mustOpen(t, d, 0), 11)
	must(t, d.Close())

	d = mustOpenDir(t, Options{FS: errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate {
			return syscall.ENOSPC
		}
		return nil
	}))})
	if _, err := d.Open("stage", 0, testIdentity, testMaxAge); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Open: %v, want a full disk", err)
	}
	must(t, d.Close())
	if round := expectSomeRound(t, fs); round != 11 {
		t.Fatalf("the store is at round %d, want 11", round)
	}
}

func TestIdleStoreApplies(t *testing.T) {
	fs := crashfs.New()
	d := mustOpenDir(t, Options{FS: fs})
	defer func() { must(t, d.Close()) }()
	d.applyAfter = time.Millisecond
	s := mustOpen(t, d, 0)
	commitRounds(s, 3)
	s.Set([]byte("kuncommitted"), nil)
	eventually(t, "the last commit is on disk", func() bool { return expectSomeRound(t, fs.Crash(0, nil)) == 3 })
}

func TestInterruptedRestoreResumes(t *testing.T) {
	fs := crashfs.New()
	d := mustOpenDir(t, Options{FS: fs, Memory: 200 << 10})
	s := mustOpen(t, d, 0)
	for i := range 20_000 {
		must(t, s.Restore(numberedKey(i), []byte{recordFormat, 'v'}, int64(i)))
	}
	crashed := mustOpenDir(t, Options{FS: fs.Crash(0, nil)})
	s = mustOpen(t, crashed, 0)
	if s.Position() < 10_000 {
		t.Fatalf("resumes at %d", s.Position())
	}
	expectScans(t, s, numberedRange(0, int(s.Position()), "v"))
	must(t, errors.Join(d.Close(), crashed.Close()))
}
