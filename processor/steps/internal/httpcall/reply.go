package httpcall

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/eosproc/eosproc/internal/budget"
)

const (
	// freeReply is the size up to which a reply waits for no memory, since every open call is counted with room for it.
	freeReply = 8 << 10
	// streamBuffer bounds what an HTTP/2 connection takes in of a reply that is not being read.
	streamBuffer = 64 << 10
	// replyCopies counts a reply as it is read, and as JSON.
	replyCopies = 2
)

// timeout ends a request that takes too long. It does not count the wait for memory, which is not the service's fault.
type timeout struct {
	timer *time.Timer
	ends  time.Time
}

func startTimeout(ctx context.Context, after time.Duration) (context.Context, *timeout, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	t := &timeout{time.AfterFunc(after, cancel), time.Now().Add(after)}
	return ctx, t, func() { t.timer.Stop(); cancel() }
}

func (t *timeout) pause() (resume func()) {
	left := time.Until(t.ends)
	t.timer.Stop()
	return func() { t.ends = time.Now().Add(left); t.timer.Reset(left) }
}

// replyReader reads one reply within its step's pool. What it has not read stays with the service and the kernel.
type replyReader struct {
	// pool is nil if replies take what they need. claim is nil until the reply proves to be large.
	pool    *budget.Pool
	claim   *budget.Claim
	timeout *timeout
}

// read returns the body, or more than maxReply bytes of it.
func (r *replyReader) read(ctx context.Context, response *http.Response) (body []byte, _ error) {
	most := maxReply + 1
	next := 512
	if length := response.ContentLength; length >= 0 && length < maxReply {
		next = int(length) + 1 // The last byte is room to read the end in.
	} else if length >= 0 {
		next = most
	}
	for {
		if len(body) == cap(body) {
			if err := r.makeRoom(ctx, next, response.ContentLength >= 0); err != nil {
				return nil, err
			}
			body, next = append(make([]byte, 0, next), body...), min(4*next, most)
		}
		n, err := response.Body.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; err == io.EOF || len(body) >= most {
			return body, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// makeRoom waits at most once, for all that the reply can come to, since a claim that waits must hold nothing.
func (r *replyReader) makeRoom(ctx context.Context, bytes int, isAll bool) error {
	if r.pool == nil || bytes <= freeReply {
		return nil
	}
	if r.claim == nil {
		r.claim = r.pool.Claim(nil)
	}
	if r.claim.Grow(replyCopies * bytes) {
		return nil
	}
	if !isAll {
		bytes = maxReply + 1
	}
	defer r.timeout.pause()()
	r.claim.Release()
	return r.claim.Await(ctx, replyCopies*bytes)
}
