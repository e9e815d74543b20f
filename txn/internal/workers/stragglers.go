package workers

import (
	"sync"
)

// Stragglers are the keys of a stage whose steps still run though their pools were abandoned: a handler that
// ignores its context cannot be stopped. The task runs such a record again when it comes back, and must first
// let the old run end. Any goroutine may use it, and the zero Stragglers has none.
type Stragglers struct {
	mu sync.Mutex
	// ended is by key.
	ended map[string]chan struct{}
}

// add returns the function to call when the key's step has ended.
func (s *Stragglers) add(key []byte) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended == nil {
		s.ended = map[string]chan struct{}{}
	}
	name, ended := string(key), make(chan struct{})
	s.ended[name] = ended
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.ended, name)
		close(ended)
	}
}

// find returns a channel that is closed when the key's step has ended, or nil if it has none.
func (s *Stragglers) find(key []byte) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended[string(key)]
}
