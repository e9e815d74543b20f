package state

import (
	"math/rand/v2"
	"time"

	"github.com/eosproc/eosproc/state/internal/cache"
)

// defaultApplyAfter bounds how much of the changelog a crash leaves to replay. The longer it is, the
// more changes of one key become one write.
const defaultApplyAfter = 15 * time.Second

// catchUp notes that the cache has the whole changelog, which ends at position.
func (c *committed) catchUp(position int64) {
	c.progress.asOf = c.dir.now()
	c.advance(position)
}

// advance notes that the cache has the changelog up to position, and sees to it that Pebble follows.
// It waits while Pebble is too far behind.
func (c *committed) advance(position int64) {
	c.progress.position = position
	if !c.unapplied {
		c.unapplied = true
		generation := c.cache.OpenGeneration()
		// The delay varies, or stores that started together would take every core at the same moment.
		c.timer = time.AfterFunc(c.dir.applyAfter/4*3+rand.N(c.dir.applyAfter/2), func() {
			c.unlessEnded(func() { c.startApply(generation) })
		})
	}
	c.makeRoom()
}

func (c *committed) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// startApply waits for a running apply, and then starts that of the given generation. Waiting frees
// the lock, so another goroutine may have started it meanwhile.
func (c *committed) startApply(generation cache.Generation) {
	for c.applying && c.cache.OpenGeneration() == generation {
		c.applyDone.Wait()
	}
	if c.cache.OpenGeneration() != generation || !c.unapplied || c.disk.Err() != nil {
		return
	}
	c.stopTimer()
	c.unapplied, c.applying = false, true
	frozen, progress := c.cache.Freeze(), c.progress
	c.background.Go(func() {
		c.dir.applySlots <- struct{}{}
		changes, keys := frozen.Sorted()
		c.disk.Ingest(changes, progress.encode())
		<-c.dir.applySlots
		c.finishApply(generation, keys)
	})
}

func (c *committed) finishApply(generation cache.Generation, keys int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.applying = false
	c.applyDone.Broadcast()
	if c.disk.Err() == nil {
		c.disk.Refresh()
		c.cache.MarkApplied(generation)
		c.changedKeys.forget()
		c.counts.Applies++
		c.counts.AppliedKeys += int64(keys)
	}
}

// applyAll waits until Pebble has everything that is committed. It returns only a failure that is new.
func (c *committed) applyAll() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.disk.Err() != nil {
		return nil
	}
	c.startApply(c.cache.OpenGeneration())
	for c.applying {
		c.applyDone.Wait()
	}
	return c.disk.Err()
}
