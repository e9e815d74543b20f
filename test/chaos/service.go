//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/eosproc/eosproc/test/chaos/ledger"
)

// service is what the stage calls. It fails the first few calls for some events.
type service struct {
	*httptest.Server
	mu     sync.Mutex
	events map[int]*called
	counts callCounts
}

type called struct {
	idempotencyKey string
	times          int
}

type callCounts struct {
	Calls       int `json:"calls"`
	Failed      int `json:"failed_on_purpose"`
	Repeated    int `json:"repeated_after_success"`
	ChangedKeys int `json:"changed_idempotency_keys"`
}

func startService() *service {
	s := &service{events: map[int]*called{}}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ ID int }
	if json.NewDecoder(r.Body).Decode(&body) != nil || !s.admits(ledger.At(body.ID), r.Header.Get("Idempotency-Key")) {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"receipt":%d}`, ledger.At(body.ID).Receipt())
}

func (s *service) admits(e ledger.Event, idempotencyKey string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events[e.ID] == nil {
		s.events[e.ID] = &called{idempotencyKey: idempotencyKey}
	}
	c := s.events[e.ID]
	c.times++
	s.counts.Calls++
	if idempotencyKey == "" || idempotencyKey != c.idempotencyKey {
		s.counts.ChangedKeys++
	}
	if c.times <= e.Failures() {
		s.counts.Failed++
	} else if c.times > e.Failures()+1 {
		s.counts.Repeated++
	}
	return c.times > e.Failures()
}

func (s *service) tally() callCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
