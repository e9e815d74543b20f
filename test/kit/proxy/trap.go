package proxy

import (
	"context"
	"slices"
	"sync"
)

// Trap catches one request.
type Trap struct {
	proxy  *Proxy
	match  Match
	caught chan *Held
}

// Held is a request that has not reached its broker. Its connection waits for Pass or Drop, of which
// the first call counts.
type Held struct {
	Request
	addr    string
	frame   []byte
	once    sync.Once
	forward chan bool
}

// Pass lets the request go on.
func (h *Held) Pass() { h.once.Do(func() { h.forward <- true }) }

// Drop closes the request's connection instead.
func (h *Held) Drop() { h.once.Do(func() { h.forward <- false }) }

// Arm sets a trap for the next request that matches. The caller must Wait for it.
func (p *Proxy) Arm(match Match) *Trap {
	t := &Trap{p, match, make(chan *Held, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t
}

// Wait returns the request, or removes the trap when ctx ends.
func (t *Trap) Wait(ctx context.Context) (*Held, error) {
	select {
	case held := <-t.caught:
		return held, nil
	case <-ctx.Done():
		if t.proxy.takeTrap(func(other *Trap) bool { return other == t }) == nil {
			return <-t.caught, nil
		}
		return nil, ctx.Err()
	}
}

func (p *Proxy) takeTrap(wanted func(*Trap) bool) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, wanted)
	if i < 0 {
		return nil
	}
	t := p.traps[i]
	p.traps = slices.Delete(p.traps, i, i+1)
	return t
}

// offer shows a request to the traps, and reports whether it should be forwarded.
func (p *Proxy) offer(r Request, addr string, frame []byte) bool {
	t := p.takeTrap(func(t *Trap) bool { return t.match(r) })
	if t == nil {
		return true
	}
	held := &Held{Request: r, addr: addr, frame: slices.Clone(frame), forward: make(chan bool, 1)}
	t.caught <- held
	select {
	case forward := <-held.forward:
		return forward
	case <-p.ctx.Done():
		return false
	}
}
