package brokers

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

const (
	// beat is the time between the moments at which fetches that found nothing end.
	beat = 500 * time.Millisecond
	// gathering is how long silent partitions wait for the others of the same beat.
	gathering = 5 * time.Millisecond
	// mostPolls is how many fetches may wait at one broker.
	mostPolls = 48
	// usualShare is how many partitions share a fetch. One record ends it, and all the others are asked for again.
	usualShare = 128
)

// Await is Fetch for a partition that has been read to its end. It returns once the leader has more. That may be only
// a later end, when other partitions have filled the response. It fails once the leader is known to be replaced.
func (l Leader) Await(ctx context.Context, want Want) (*Fetched, error) {
	a := &ask{Want: want, leader: l, ctx: ctx, done: make(chan struct{})}
	l.watch.add(a)
	select {
	case <-a.done:
		return a.fetched, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// watch waits for records at one broker, on behalf of all the partitions that have been read to their end.
//
// A fetch that waits at a broker can be neither changed nor called back. So a partition that has just been busy
// gets a new fetch at once. But all fetches that find nothing end on the same beat, and their partitions then go on
// together. A silent partition is therefore always being waited for, except while it gathers, and costs next to nothing.
//
// To poll the partitions' ends instead would delay the first record after every silence. A fetch for each
// partition would take a socket for each.
type watch struct {
	broker *Broker

	mu sync.Mutex
	// queued holds the asks that are in no fetch. Unless it is empty, some poller will come for it.
	queued  []*ask
	pollers int
}

func (w *watch) add(a *ask) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = append(w.queued, a)
	w.addPoller()
}

func (w *watch) addPoller() {
	if w.pollers < mostPolls {
		w.pollers++
		go w.poll()
	}
}

func (w *watch) poll() {
	for asks := w.take(); len(asks) > 0; asks = w.take() {
		// A partition gathers only after half a beat of silence, so a busy one never does.
		now := time.Now()
		fetchAll(w.broker.open, w.broker.send, asks, now.Add(beat/2).Truncate(beat).Add(beat).Sub(now))
		if !w.answer(asks) {
			_ = wait.Sleep(w.broker.open, gathering)
		}
	}
}

// take returns the asks of a poller's next fetch. With none, the poller ends.
func (w *watch) take() (asks []*ask) {
	w.mu.Lock()
	defer w.mu.Unlock()
	most := usualShare
	if w.pollers == mostPolls {
		most = len(w.queued)
	}
	if asks, w.queued = oneFetchOf(w.queued, most); len(asks) == 0 {
		w.pollers--
	} else if len(w.queued) > 0 {
		w.addPoller()
	}
	return asks
}

// oneFetchOf drops the asks that were given up. It takes a partition only once, though two cursors may read it:
// a response does not say which offset it answers.
func oneFetchOf(queued []*ask, most int) (asks, left []*ask) {
	taken := make(map[offsets.Partition]bool, min(len(queued), most))
	for _, a := range queued {
		switch p := a.leader.Of.Partition; {
		case a.ctx.Err() != nil:
		case len(asks) == most || taken[p]:
			left = append(left, a)
		default:
			asks, taken[p] = append(asks, a), true
		}
	}
	return asks, left
}

// answer ends the asks that have news, and queues the others again. It reports whether any had news.
func (w *watch) answer(asks []*ask) (anyNews bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range asks {
		if !a.hasNews() && a.leader.replaced() { // One that is cut off from the controller would never say so.
			a.err = kerr.NotLeaderForPartition
		}
		if a.hasNews() {
			anyNews = true
			close(a.done)
		} else {
			w.queued = append(w.queued, a)
		}
	}
	return anyNews
}
