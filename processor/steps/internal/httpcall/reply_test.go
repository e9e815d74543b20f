package httpcall

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eosproc/eosproc/internal/budget"
	"github.com/eosproc/eosproc/processor/turn"
)

// replying answers every call with so many bytes. Like a real body, its own fails once the request has ended.
type replying struct {
	size         int
	statesLength bool
}

type liveBody struct {
	io.Reader
	ctx context.Context
}

func (b liveBody) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	return b.Reader.Read(p)
}

func (s replying) RoundTrip(r *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, ContentLength: -1}
	if response.Body = io.NopCloser(liveBody{strings.NewReader(strings.Repeat("1", s.size)), r.Context()}); s.statesLength {
		response.ContentLength = int64(s.size)
	}
	return response, nil
}

func (s replying) call(ctx context.Context, pool *budget.Pool) (*turn.Tx, chan result) {
	tx, done := turn.NewTx(new(turn.Task)), make(chan result, 1)
	tx.Replies = pool
	request, _ := http.NewRequest(http.MethodPost, "http://service", nil)
	go func() { done <- (&Caller{Timeout: time.Second, transport: s}).send(ctx, request, tx) }()
	synctest.Wait()
	return tx, done
}

func TestALargeReplyWaitsForMemoryAndDoesNotTimeOutForThat(t *testing.T) {
	for _, statesLength := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			pool, large := budget.NewPool(2<<20, nil), replying{maxReply, statesLength}
			first, _ := large.call(t.Context(), pool)
			session, abandon := context.WithCancel(t.Context())
			_, second := large.call(session, pool)
			if _, small := (replying{100, statesLength}).call(t.Context(), pool); len(small) == 0 || len(second) > 0 {
				t.Fatalf("while a turn holds a large reply, %d small and %d large ones were read", len(small), len(second))
			}
			time.Sleep(time.Minute)
			first.Clear()
			if r := <-second; r.Err != nil || len(r.reply) < maxReply {
				t.Fatalf("got a reply of %d bytes: %v", len(r.reply), r.Err)
			}
			abandon()
			if synctest.Wait(); pool.Usage().Used != 0 {
				t.Errorf("after its session has ended, the pool is at %+v", pool.Usage())
			}
			if _, done := (replying{maxReply + 1, statesLength}).call(t.Context(), nil); (<-done).Err == nil {
				t.Error("a reply past the limit was taken")
			}
		})
	}
}
