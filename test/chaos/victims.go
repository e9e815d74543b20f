//go:build linux

package main

import (
	"slices"
	"sync"
	"time"

	"github.com/eosproc/eosproc/test/chaos/ledger"
)

// A harm is what a fault does to some movements.
type harm int

const (
	// poisoned movements always get 500 from the service.
	poisoned harm = iota
	// oversized movements get a reply that makes their receipt too large for its topic.
	oversized
	// hung movements get no answer in the handler.
	hung
	// misdated movements are sent with a timestamp that is far off, and so are all the records between them.
	misdated
)

// A snare catches the first few charged movements that meet it, and harms them until it is lifted. It is
// offered each movement only once, when that is new, so none that it catches can have come out already.
// Choosing the victims in advance would be simpler, but their events might not come for a long time.
type snare struct {
	harm harm
	size int
	// shifts are what misdated records' timestamps may be off by.
	shifts []time.Duration
	lifted chan struct{}

	mu     sync.Mutex
	caught []ledger.Movement
}

// catch returns the snare if it has room for the movement and does one of these harms. It may be nil.
func (s *snare) catch(m ledger.Movement, harms ...harm) *snare {
	if s == nil || !slices.Contains(harms, s.harm) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.caught) == s.size {
		return nil
	}
	s.caught = append(s.caught, m)
	return s
}

// holds reports whether the snare, which may be nil, still does this harm.
func (s *snare) holds(h harm) bool {
	if s == nil || s.harm != h {
		return false
	}
	select {
	case <-s.lifted:
		return false
	default:
		return true
	}
}

func (s *snare) victims() []ledger.Movement {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.caught)
}

// movements is a set that is safe for concurrent use.
type movements struct{ set sync.Map }

func (s *movements) add(m ledger.Movement) { s.set.Store(m, nil) }

func (s *movements) has(m ledger.Movement) bool {
	_, found := s.set.Load(m)
	return found
}

// countOf says how many of the list are in the set.
func (s *movements) countOf(list []ledger.Movement) (count int) {
	for _, m := range list {
		if s.has(m) {
			count++
		}
	}
	return count
}
