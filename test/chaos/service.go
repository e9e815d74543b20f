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
	events map[ledger.Movement]*called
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
	s := &service{events: map[ledger.Movement]*called{}}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ ID ledger.Movement }
	if json.NewDecoder(r.Body).Decode(&body) != nil || !s.admits(body.ID, r.Header.Get("Idempotency-Key")) {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"receipt":%d}`, body.ID.Receipt())
}

func (s *service) admits(m ledger.Movement, idempotencyKey string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events[m] == nil {
		s.events[m] = &called{idempotencyKey: idempotencyKey}
	}
	c := s.events[m]
	c.times++
	s.counts.Calls++
	if idempotencyKey == "" || idempotencyKey != c.idempotencyKey {
		s.counts.ChangedKeys++
	}
	if c.times <= m.Failures() {
		s.counts.Failed++
	} else if c.times > m.Failures()+1 {
		s.counts.Repeated++
	}
	return c.times > m.Failures()
}

func (s *service) tally() callCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
