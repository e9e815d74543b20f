package state

import (
	"testing"
	"time"

	"github.com/eosproc/eosproc/state/internal/disk"
)

// sweepAfter lets time pass, and sweeps with an hour's patience. It reports whether the scene's store is left.
func (c *scene) sweepAfter(passed time.Duration) (left bool) {
	c.Helper()
	c.now = c.now.Add(passed)
	must(c, c.dir.Sweep(func(string, int32) time.Duration { return time.Hour }))
	return c.exists(storePath)
}

func (c *scene) exists(path string) bool {
	_, err := c.fs.Stat(path)
	return err == nil
}

func TestAStoreIsRemovedOnceItHasBeenUnusedForLongEnough(t *testing.T) {
	c := newScene(t)
	if !c.sweepAfter(5*time.Hour) || !c.sweepAfter(50*time.Minute) {
		t.Fatal("the store went before it was known to be unused for an hour")
	}
	c.reopenDir()
	if c.sweepAfter(11*time.Minute) || c.exists("/data/stores/stage") {
		t.Fatal("the store or its stage's folder is left")
	}
	c.expectRebuilt(mustOpen(t, c.dir, 0), reasonMissing)
}

func TestUseBeginsTheCountAfresh(t *testing.T) {
	c := newScene(t)
	c.sweepAfter(0)
	s := mustOpen(t, c.dir, 0)
	if !c.sweepAfter(2*time.Hour) || !c.sweepAfter(3*time.Hour) {
		t.Fatal("an open store was removed")
	}
	must(t, s.Close())
	if !c.sweepAfter(0) || !c.sweepAfter(50*time.Minute) {
		t.Fatal("a store that was just in use was removed")
	}
	expectScans(t, mustOpen(t, c.dir, 0), numberedRange(0, 3000, "value"))
}

func TestWhatNoSweepRemoves(t *testing.T) {
	for name, prepare := range map[string]func(*scene){
		"a preserved store": func(c *scene) {
			s := mustOpen(c, c.dir, 0)
			must(c, s.Preserve())
			must(c, s.Close())
		},
		"a folder with other files": func(c *scene) { must(c, disk.Folder{FS: c.fs, Path: storePath}.Write("notes", "mine")) },
	} {
		c := newScene(t)
		must(t, disk.Folder{FS: c.fs, Path: "/data/stores"}.Write("a file", ""))
		if prepare(c); !c.sweepAfter(0) || !c.sweepAfter(1000*time.Hour) {
			t.Errorf("%s was removed", name)
		}
	}
}

func TestAStoreOutlastsItsChangelogGainingAnID(t *testing.T) {
	c := newScene(t)
	for _, open := range []struct {
		id   byte
		kept bool
	}{{0, false}, {0, true}, {1, true}, {0, true}, {2, false}} {
		s, err := c.dir.Open("stage", 1, Identity{Changelog: [16]byte{open.id}}, testMaxAge)
		must(t, err)
		if kept := s.Position() > 0; kept != open.kept {
			t.Fatalf("under the id %d, kept is %v", open.id, kept)
		}
		setRange(s, 0, 1, "value")
		s.Seal().Committed(s.Position() + 1)
		must(t, s.Close())
	}
}
