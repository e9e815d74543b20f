package txn

import "sync"

// stragglers are the keys of a stage whose steps still run though their sessions have ended: a handler that
// ignores its context cannot be stopped. Their records are still in the stash, so the task runs them again
// when it comes back, and must first let the old run end.
type stragglers struct {
	mu    sync.Mutex
	ended map[string]chan struct{} // by key
}

// add returns the function to call when the key's step has ended.
func (s *stragglers) add(key []byte) (end func()) {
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
func (s *stragglers) find(key []byte) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended[string(key)]
}
