//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eosproc/eosproc/test/chaos/ledger"
)

// service is what the stage calls, from its handler and from its call step. It fails the first few calls
// for some events, and does the harm of the present snare.
type service struct {
	*httptest.Server
	snare atomic.Pointer[snare]
	// note is text that cannot be compressed by much.
	note string

	mu     sync.Mutex
	events map[ledger.Movement]*called
	// order has the movements in the order of their first calls.
	order []ledger.Movement
	// screened has each movement that a handler has sent, with the snare that caught it, if one did.
	screened map[ledger.Movement]*snare
	// screening counts the handlers that wait for an answer.
	screening map[screener]int
	counts    callCounts
}

type called struct {
	idempotencyKey string
	times          int
	caughtBy       *snare
}

// A screener is one account's handler in one process.
type screener struct{ process, account string }

type callCounts struct {
	Calls       int `json:"calls"`
	Failed      int `json:"failed_on_purpose"`
	Repeated    int `json:"repeated_after_success"`
	ChangedKeys int `json:"changed_idempotency_keys"`
	// Overlaps counts the handlers that started while the same process ran one for the same account.
	Overlaps int `json:"overlapping_handlers"`
}

func startService() *service {
	s := &service{events: map[ledger.Movement]*called{}, screened: map[ledger.Movement]*snare{}, screening: map[screener]int{}}
	for len(s.note) < noteSize {
		s.note += rand.Text()
	}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ ID ledger.Movement }
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	if r.URL.Path == "/screen" {
		s.screen(body.ID, r)
		return
	}
	switch caughtBy, ok := s.admits(body.ID, r.Header.Get("Idempotency-Key")); {
	case !ok:
		w.WriteHeader(http.StatusInternalServerError)
	case caughtBy != nil && caughtBy.harm == oversized:
		// A repeat gets the same answer, even after the fault.
		fmt.Fprintf(w, `{"receipt":%d,"note":%q}`, body.ID.Receipt(), s.note)
	default:
		fmt.Fprintf(w, `{"receipt":%d}`, body.ID.Receipt())
	}
}

func (s *service) admits(m ledger.Movement, idempotencyKey string) (caughtBy *snare, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events[m] == nil {
		s.events[m] = &called{idempotencyKey: idempotencyKey, caughtBy: s.snare.Load().catch(m, poisoned, oversized)}
		s.order = append(s.order, m)
	}
	c := s.events[m]
	s.counts.Calls++
	if idempotencyKey == "" || idempotencyKey != c.idempotencyKey {
		s.counts.ChangedKeys++
	}
	if !c.caughtBy.holds(poisoned) {
		c.times++
	}
	if c.times <= m.Failures() {
		s.counts.Failed++
	} else if c.times > m.Failures()+1 {
		s.counts.Repeated++
	}
	return c.caughtBy, c.times > m.Failures()
}

// screen answers a handler at once, unless its movement is to hang.
func (s *service) screen(m ledger.Movement, r *http.Request) {
	who := screener{r.URL.Query().Get("process"), string(m.AccountKey())}
	defer s.leave(who)
	if caughtBy := s.enter(who, m); caughtBy != nil {
		select {
		case <-caughtBy.lifted:
		case <-r.Context().Done():
		}
	}
}

func (s *service) enter(who screener, m ledger.Movement) *snare {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.screening[who]++; s.screening[who] > 1 {
		s.counts.Overlaps++
	}
	if _, known := s.screened[m]; !known {
		s.screened[m] = s.snare.Load().catch(m, hung)
	}
	return s.screened[m]
}

func (s *service) leave(who screener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screening[who]--
}

// firstCalls lists the movements that the call step has sent, without so many of the earliest.
func (s *service) firstCalls(from int) []ledger.Movement {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.order[from:])
}

func (s *service) tally() callCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
