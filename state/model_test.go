package state

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/test/kit/crashfs"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.steps": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type logRecord struct{ key, value []byte }

// model drives a store beside plain maps and a changelog in a slice.
type model struct {
	t          *rapid.T
	fs         *crashfs.FS
	memory     int64
	applyAfter time.Duration
	dir        *Dir
	store      *Store
	neighbour  *Store

	visible, committed map[string]string
	changed            []string // since the last seal, in the order of first change
	sealed             *Changes
	sealedKeys         []string
	sealedState        map[string]string
	changelog          []logRecord
}

func TestStoreMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			t: t, fs: crashfs.New(), committed: map[string]string{},
			memory:     rapid.SampledFrom([]int64{1, 40 << 10, 200 << 10, 8 << 20}).Draw(t, "memory"),
			applyAfter: rapid.SampledFrom([]time.Duration{time.Hour, 100 * time.Microsecond}).Draw(t, "applyAfter"),
		}
		m.start()
		defer func() { must(t, m.dir.Close()) }()
		t.Repeat(map[string]func(*rapid.T){
			"write": m.write, "write more": m.write, "read": m.read, "scan": m.scan, "scan more": m.scan,
			"seal": m.seal, "commit": m.commit, "batch": m.batch, "batch more": m.batch,
			"prefetch": m.prefetch, "neighbour": m.toggleNeighbour, "restart": m.restart,
			"": func(t *rapid.T) { must(t, m.store.Err()) },
		})
		expectContents(t, m.store, m.visible)
	})
}

var modelSpaces = []string{"\x00", "k", "s", "\xff"}

func modelKey(r *rand.Rand) string {
	space, n := modelSpaces[r.IntN(len(modelSpaces))], r.IntN(1+r.IntN(300))
	switch n % 5 {
	case 0:
		return space + strings.Repeat("\x00", n/5)
	case 1:
		return fmt.Sprintf("%s%0140d", space, n)
	}
	return fmt.Sprint(space, n)
}

func (m *model) random() *rand.Rand {
	return rand.New(rand.NewPCG(rapid.Uint64().Draw(m.t, "seed"), 0))
}

func (m *model) write(*rapid.T) {
	r := m.random()
	for range r.IntN(120) {
		key := modelKey(r)
		if !slices.Contains(m.changed, key) {
			m.changed = append(m.changed, key)
		}
		if r.IntN(3) == 0 {
			m.store.Delete([]byte(key))
			delete(m.visible, key)
			continue
		}
		sizes := []int{0, 1, 8, 8, 8, 30, 127, 128, r.IntN(1 + r.IntN(3000))}
		value := strings.Repeat(string(rune('a'+r.IntN(26))), sizes[r.IntN(len(sizes))])
		m.store.Set([]byte(key), []byte(value))
		m.visible[key] = value
	}
}

func (m *model) read(t *rapid.T) {
	r := m.random()
	for range 200 {
		key := modelKey(r)
		want, present := m.visible[key]
		if got := m.store.Get([]byte(key)); (got != nil) != present || string(got) != want {
			t.Fatalf("Get(%q) = %q (nil: %v), want %q (present: %v)", key, got, got == nil, want, present)
		}
	}
}

func (m *model) prefetch(t *rapid.T) {
	r := m.random()
	m.store.Prefetch(func(yield func([]byte) bool) {
		for i := 0; i < 200 && yield([]byte(modelKey(r))); {
			i++
		}
	})
	m.read(t)
}

func (m *model) scan(t *rapid.T) {
	r := m.random()
	from, limit := modelKey(r), 1+r.IntN(100)
	to := []byte(from[:1] + modelKey(r)[1:])
	if r.IntN(3) == 0 {
		to = nil
	}
	var got, want []string
	for _, key := range slices.Sorted(maps.Keys(m.visible)) {
		if key[0] == from[0] && key >= from && (to == nil || key < string(to)) && len(want) < limit {
			want = append(want, key+"="+m.visible[key])
		}
	}
	m.store.Scan([]byte(from), to, func(key, value []byte) bool {
		got = append(got, string(key)+"="+string(value))
		return len(got) < limit
	})
	if !slices.Equal(got, want) {
		t.Fatalf("Scan(%q, %q) = %q, want %q", from, to, got, want)
	}
}

func (m *model) seal(t *rapid.T) {
	m.commit(t)
	m.sealed, m.sealedState = m.store.Seal(), maps.Clone(m.visible)
	m.sealedKeys, m.changed = m.changed, nil
}

func (m *model) commit(t *rapid.T) {
	if m.sealed == nil {
		return
	}
	var keys []string
	for key, value := range m.sealed.All() {
		keys = append(keys, string(key))
		m.changelog = append(m.changelog, logRecord{bytes.Clone(key), bytes.Clone(value)})
	}
	if !slices.Equal(keys, m.sealedKeys) {
		t.Fatalf("changed keys are %q, want %q", keys, m.sealedKeys)
	}
	m.changelog = append(m.changelog, logRecord{}) // the transaction's marker
	m.sealed.Committed(int64(len(m.changelog)))
	m.sealed, m.committed = nil, m.sealedState
}

func (m *model) batch(t *rapid.T) {
	m.write(t)
	m.seal(t)
}

func (m *model) toggleNeighbour(t *rapid.T) {
	if m.neighbour == nil {
		m.neighbour = mustOpen(t, m.dir, 1)
		return
	}
	must(t, m.neighbour.Destroy())
	m.neighbour = nil
}

func (m *model) restart(t *rapid.T) {
	how := rapid.SampledFrom([]string{"close", "crash", "wipe"}).Draw(t, "how")
	switch how {
	case "crash":
		m.fs = m.fs.Crash(rapid.IntRange(0, 100).Draw(t, "kept"), m.random())
	case "wipe":
		must(t, m.store.Destroy())
	}
	must(t, m.dir.Close())
	resumedAt := m.start()
	if (how == "close" && resumedAt != len(m.changelog)) || (how == "wipe" && resumedAt != 0) {
		t.Fatalf("after a %s the store is at %d of %d", how, resumedAt, len(m.changelog))
	}
}

// start opens the store, checks that it is exactly the changelog up to its
// position, and restores the rest.
func (m *model) start() (resumedAt int) {
	m.dir = mustOpenDir(m.t, Options{FS: m.fs, Memory: m.memory})
	m.dir.applyAfter = m.applyAfter
	m.store = mustOpen(m.t, m.dir, 0)
	resumedAt = int(m.store.Position())
	past := map[string]string{}
	for _, record := range m.changelog[:resumedAt] {
		if delete(past, string(record.key)); record.value != nil {
			past[string(record.key)] = string(record.value[Overhead:])
		}
	}
	expectScans(m.t, m.store, past)
	for offset := resumedAt; offset < len(m.changelog); offset++ {
		if record := m.changelog[offset]; record.key != nil {
			must(m.t, m.store.Restore(record.key, record.value, int64(offset)))
		}
	}
	must(m.t, m.store.Restored(int64(len(m.changelog))))
	m.visible, m.changed, m.sealed, m.neighbour = maps.Clone(m.committed), nil, nil, nil
	return resumedAt
}
