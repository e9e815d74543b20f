package state

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func newStore(t *testing.T, memory int64) (*Dir, *Store) {
	d := mustOpenDir(t, Options{FS: vfs.NewMem(), Memory: memory})
	t.Cleanup(func() { must(t, d.Close()) })
	return d, mustOpen(t, d, 0)
}

func fill(s *Store, keys int, value string) {
	for n := 0; n < keys; n += 500 {
		setRange(s, n, n+500, value)
		s.Seal().Committed(s.Position() + 1)
	}
}

func TestLock(t *testing.T) {
	if path := os.Getenv("LOCKED_FOLDER"); path != "" {
		_, err := OpenDir(path, Options{})
		if !errors.Is(err, errLocked) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "state_dir") {
			t.Fatalf("OpenDir in another process: %v", err)
		}
		return
	}
	path := filepath.Join(t.TempDir(), "new", "data")
	first, err := OpenDir(path, Options{})
	must(t, err)
	if _, err := OpenDir(path+"/.", Options{}); !errors.Is(err, errLocked) {
		t.Fatalf("OpenDir in the same process: %v", err)
	}
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLock$")
	other.Env = append(os.Environ(), "LOCKED_FOLDER="+path)
	if output, err := other.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	must(t, first.Close())
	second, err := OpenDir(path, Options{})
	must(t, err)
	elsewhere, _ := newStore(t, 0)
	if id := first.MemberID(); id != second.MemberID() || id == elsewhere.MemberID() {
		t.Fatalf("member ids: %q, then %q; elsewhere %q", id, second.MemberID(), elsewhere.MemberID())
	}
	must(t, second.Close())
}

func TestOpenFailsForBadNamesAndOpenStores(t *testing.T) {
	d, _ := newStore(t, 0)
	for _, stage := range []string{"", ".", "..", "a/b", "stage"} {
		if _, err := d.Open(stage, 0, testIdentity, testMaxAge); err == nil {
			t.Errorf("opened %q", stage)
		}
	}
}

func TestChangelogFormat(t *testing.T) {
	_, s := newStore(t, 0)
	s.Set([]byte("kb"), []byte("first"))
	s.Set([]byte("ka"), nil)
	s.Delete([]byte("kc"))
	s.Set([]byte("kb"), []byte("second"))
	var got []string
	for key, value := range s.Seal().All() {
		got = append(got, string(key)+"="+string(value))
	}
	if want := []string{"kb=\x01second", "ka=\x01", "kc="}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for _, bad := range []struct {
		key, value string
		want       error
	}{{"k", "\x02v", ErrNewerFormat}, {"k", "", ErrMalformed}, {"k", "\x00v", ErrMalformed}, {"", "\x01v", ErrMalformed}} {
		if err := s.Restore([]byte(bad.key), []byte(bad.value), 5); !errors.Is(err, bad.want) || s.Position() != 0 {
			t.Errorf("Restore(%q, %q) = %v, at %d", bad.key, bad.value, err, s.Position())
		}
	}
}

func TestCommitOutOfOrderEndsTheStore(t *testing.T) {
	_, s := newStore(t, 0)
	s.Seal()
	if s.Seal().Committed(2); s.Err() == nil || s.Position() != 0 {
		t.Fatalf("at %d with error %v", s.Position(), s.Err())
	}
}

func TestLargestKeysAndValues(t *testing.T) {
	d, s := newStore(t, 1<<20)
	long := strings.Repeat("k", 64<<10)
	want := map[string]string{long: strings.Repeat("v", 20<<20), long[1:]: "", long[1:] + "a": "short"}
	for key, value := range want {
		s.Set([]byte(key), []byte(value))
	}
	s.Seal().Committed(1)
	expectContents(t, s, want)
	must(t, s.Close())
	expectContents(t, mustOpen(t, d, 0), want)
}

func TestShortLivedKeysNeverReachPebble(t *testing.T) {
	d, s := newStore(t, 0)
	fill(s, 500, "held")
	for n := range 500 {
		s.Delete(numberedKey(n))
	}
	s.Seal().Committed(2)
	must(t, s.Close())
	if stats := d.Stats(); stats.Applies != 1 || stats.AppliedKeys != 0 {
		t.Fatalf("%+v", stats)
	}
}

func TestBusyKeysTakeNoMoreMemory(t *testing.T) {
	d, s := newStore(t, 0)
	fill(s, 500, "value")
	before := d.Stats().CacheBytes
	for range 100 {
		fill(s, 500, "other")
	}
	if after := d.Stats().CacheBytes; after != before {
		t.Fatalf("the cache grew from %d to %d bytes", before, after)
	}
}

func TestUnknownKeysAreAnsweredFromMemory(t *testing.T) {
	const keys = 100_000
	d, s := newStore(t, 2<<20)
	fill(s, keys, "value")
	for range 2 {
		s.committed.background.Wait()
		before := d.Stats().Reads
		for n := range 10_000 {
			s.Get(numberedKey(keys + n))
		}
		if reads := d.Stats().Reads - before; reads > 500 {
			t.Fatalf("%d reads for 10,000 unknown keys", reads)
		}
		must(t, s.Close())
		s = mustOpen(t, d, 0)
	}
}

func TestPrefetch(t *testing.T) {
	d, s := newStore(t, 1<<20)
	fill(s, 500, "value")
	s.Prefetch(func(func([]byte) bool) { t.Fatal("asked for keys while all were cached") })
	fill(s, 50_000, "value")
	must(t, s.committed.applyAll()) // or what is read could be all that the cache can evict
	for n := range minReadsToPrefetch {
		s.Get(numberedKey(n))
	}
	s.Prefetch(func(yield func([]byte) bool) {
		for n := 1999; n >= 1000 && yield(numberedKey(n)); {
			n--
		}
	})
	for n := 1000; n < 2000; n++ {
		s.Get(numberedKey(n))
	}
	if stats := d.Stats(); stats.Misses != minReadsToPrefetch || stats.Reads != minReadsToPrefetch+1000 {
		t.Fatalf("%+v", stats)
	}
}

func TestLargePrefetchFindsWhatSingleReadsWould(t *testing.T) {
	const keys = 40_000
	d := mustOpenDir(t, Options{FS: vfs.NewMem(), Memory: 32 << 20})
	defer func() { must(t, d.Close()) }()
	s, want := mustOpen(t, d, 0), map[string]string{}
	for round, step := range []int{2, 3, 5} { // each in a table of its own, and each too large for a small batch
		for n := 0; n < keys; n += step {
			if key := numberedKey(n); step == 5 {
				s.Delete(key)
				delete(want, string(key))
			} else {
				want[string(key)] = fmt.Sprint(n, step)
				s.Set(key, []byte(want[string(key)]))
			}
		}
		expectContents(t, s, want)
		s.Seal().Committed(int64(round + 1))
		must(t, s.committed.applyAll())
	}
	must(t, s.Close())

	s = mustOpen(t, d, 0)
	s.committed.background.Wait()       // for the filter
	s.committed.cache.Filter.SetBlind() // so that missing keys are looked for too
	s.Prefetch(func(yield func([]byte) bool) {
		for n := keys; n >= 0 && yield(numberedKey(n)); {
			n--
		}
	})
	before := d.Stats().Reads
	for n := range keys + 1 {
		value, present := want[string(numberedKey(n))]
		if got := s.Get(numberedKey(n)); (got != nil) != present || string(got) != value {
			t.Fatalf("key %d is %q, want %q", n, got, value)
		}
	}
	if reads := d.Stats().Reads - before; reads != 0 {
		t.Fatalf("%d keys were not read ahead", reads)
	}
}

func TestLargeStashDrainsWithinTheBudget(t *testing.T) {
	const memory, keys = 2 << 20, 30_000
	d, s := newStore(t, memory)
	value := strings.Repeat("v", 300)
	fill(s, keys, value)
	for n := range keys {
		if got := s.Get(numberedKey(n)); string(got) != value {
			t.Fatalf("entry %d is %q (error: %v)", n, got, s.Err())
		}
		if s.Delete(numberedKey(n)); n%500 == 0 {
			s.Seal().Committed(s.Position() + 1)
			if used := d.Stats().CacheBytes; used > memory {
				t.Fatalf("%d bytes in use", used)
			}
		}
	}
	expectScans(t, s, nil)
}

func TestStoresShareTheBudget(t *testing.T) {
	const memory = 4 << 20
	d, idle := newStore(t, memory)
	value := strings.Repeat("v", 200)
	fill(idle, 20_000, value)
	var tasks sync.WaitGroup
	for task := range int32(7) {
		s := mustOpen(t, d, 1+task)
		tasks.Go(func() { fill(s, 3000, value) })
	}
	tasks.Wait()
	eventually(t, "the idle store has made room", func() bool { return idle.committed.stats().CacheBytes <= memory/8 && d.Stats().CacheBytes <= memory })
	expectContents(t, idle, numberedRange(0, 20_000, value))
}

func TestSealedChangesAreStableWhileTheStoreIsUsed(t *testing.T) {
	_, s := newStore(t, 1)
	setRange(s, 0, 2000, "old")
	sealed := s.Seal()
	var producer sync.WaitGroup
	unchanged := 0
	producer.Go(func() {
		for _, value := range sealed.All() {
			if string(value[Overhead:]) == "old" {
				unchanged++
			}
		}
	})
	setRange(s, 0, 2000, "new")
	must(t, s.Close())
	if producer.Wait(); unchanged != 2000 {
		t.Fatalf("%d of 2000 changes were intact", unchanged)
	}
}
