package simulation

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/test/simulation/model"
)

// service is the user's side of the handler step. It starts out down for some events.
type service struct {
	recovered chan struct{}
	fail      func(format string, args ...any)

	mu       sync.Mutex
	keyOf    map[call]string
	callWith map[string]model.Event
}

type call struct {
	input string
	event model.Event
	// count is the key's state, and is set only for a rejected event, whose call gets a new key for another state.
	count int
}

var countState = processor.NewState[int]("count")

var errService = errors.New("the service failed")

// newHandler returns one process's handler, which must never run twice at once for a key.
func (s *service) newHandler() processor.Handler {
	var running sync.Map
	return processor.Handle("service", func(ctx context.Context, tx *processor.Tx, e model.Event) error {
		if other, runs := running.LoadOrStore(e.Key, e); runs {
			s.fail("broken promise (%s): the handler began for %v while it still ran for %v", model.InOrder, e, other)
		}
		defer running.Delete(e.Key)
		return s.handle(ctx, tx, e)
	})
}

// hang ignores its context. If that makes it late, it spoils the state, which the model would find in an output.
func (s *service) hang(tx *processor.Tx) {
	began := time.Now()
	if <-s.recovered; time.Since(began) > 2*handlerTimeout {
		countState.Set(tx, -1000)
	}
}

func (s *service) handle(ctx context.Context, tx *processor.Tx, e model.Event) error {
	input, _ := tx.Header("input")
	c := call{input: string(input), event: e}
	if e.Conduct == model.Rejected {
		c.count = countState.Get(tx)
	}
	s.checkIdempotencyKey(c, tx.IdempotencyKey())
	switch {
	case e.Conduct == model.Broken, e.Conduct == model.Flaky && tx.Attempt() < 3:
		return errService
	case e.Conduct == model.Rejected:
		return processor.Reject(errService)
	case e.Conduct == model.Postponed && s.isDown():
		return processor.Postpone(errService, 900*time.Millisecond)
	case e.Conduct == model.Hangs:
		if err := await(ctx, s.recovered); err != nil {
			return processor.Postpone(err, 300*time.Millisecond)
		}
	case e.Conduct == model.Deaf:
		s.hang(tx)
	case e.Conduct == model.Slow:
		return await(ctx, time.After(time.Duration(e.Amount)*10*time.Millisecond))
	}
	return nil
}

func await[T any](ctx context.Context, done <-chan T) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *service) isDown() bool {
	select {
	case <-s.recovered:
		return false
	default:
		return true
	}
}

func (s *service) checkIdempotencyKey(c call, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A sink that denies an earlier record undoes the state that this event was rejected with. Should the key reach
	// that state later, a retry is then another request, and rightly has a new key.
	maps.DeleteFunc(s.keyOf, func(undone call, _ string) bool {
		return undone.input == c.input && undone.event == c.event && undone.count > c.count
	})
	if earlier, called := s.keyOf[c]; called && earlier != key {
		s.fail("broken promise (once): the idempotency key of %v changed between two calls", c)
	}
	if earlier, used := s.callWith[key]; used && (earlier.Key != c.event.Key || earlier.Number != c.event.Number) {
		s.fail("broken promise (once): %v and %v share an idempotency key", earlier, c.event)
	}
	s.keyOf[c], s.callWith[key] = key, c.event
}
