//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/eosproc/eosproc/test/kit/load"
)

const openOrders = 4000

// stopHalfway leaves instance "a" stopped, with two stores that hold open orders and stashed events.
func stopHalfway(t *testing.T) (s *scene, events, rest []load.Record) {
	s = newScene(t, sequencer)
	s.create("in", 2)
	events = disordered(openOrders)
	s.sendEvents("in", events[:len(events)/2])
	in := s.start("a")
	s.awaitNoLag("seq", "in")
	in.stop()
	return s, events, events[len(events)/2:]
}

func (s *scene) finish(events, rest []load.Record) {
	s.Helper()
	s.sendEvents("in", rest)
	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, events)
	s.expectLetters("seq", nil)
}

func TestRestartReplaysOnlyTheTail(t *testing.T) {
	const tail = 100
	s, events, rest := stopHalfway(t)
	other := s.start("b")
	s.sendEvents("in", rest[:tail])
	s.awaitNoLag("seq", "in")
	other.awaitTasks(2).stop()

	// An event changes at most its key and a few stash entries.
	if _, replayed := s.start("a").awaitTasks(2).entries(); replayed == 0 || replayed > 5*tail {
		t.Errorf("replayed %d changelog records after missing %d events of %d open orders", replayed, tail, openOrders)
	}
	s.finish(events, rest[tail:])
}

func TestUntrustworthyStoreIsRebuilt(t *testing.T) {
	overwrite := func(pattern string, damage func([]byte) []byte) func(*scene) {
		return func(s *scene) {
			files, err := filepath.Glob(s.store("a", "seq", "*", "*", pattern))
			s.must(err)
			if len(files) == 0 {
				s.Fatalf("the stores have no file like %s", pattern)
			}
			for _, file := range files {
				data, err := os.ReadFile(file)
				s.must(err)
				s.must(os.WriteFile(file, damage(data), 0o644))
			}
		}
	}
	for name, damage := range map[string]func(*scene){
		"wiped":            func(s *scene) { s.wipe("a") },
		"corrupt manifest": overwrite("MANIFEST-*", func([]byte) []byte { return []byte("not a manifest, but long enough to be read as one") }),
		"truncated tables": overwrite("*.sst", func(data []byte) []byte { return data[:len(data)/2] }),
		"flipped bits": overwrite("*.sst", func(data []byte) []byte {
			for i := len(data) / 4; i < len(data)/2; i += 64 {
				data[i] ^= 1
			}
			return data
		}),
		"another task's": func(s *scene) {
			zero, one, aside := s.store("a", "seq", "0"), s.store("a", "seq", "1"), filepath.Join(s.dir, "aside")
			s.must(os.Rename(zero, aside))
			s.must(os.Rename(one, zero))
			s.must(os.Rename(aside, one))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, events, rest := stopHalfway(t)
			damage(s)
			in := s.start("a")
			s.finish(events, rest)
			if _, replayed := in.entries(); replayed < openOrders {
				t.Errorf("replayed %d changelog records, too few to rebuild %d open orders", replayed, openOrders)
			}
		})
	}
}
