// Package budget shares a number of bytes among those who need them. It only counts, and allocates nothing for them.
// Package txn/pacing says which pools there are, and how large.
package budget

import (
	"context"
	"slices"
	"sync"
)

// Pool is a number of bytes that claims draw on. Any goroutine may use it.
//
// Its invariants are these:
//
//   - Claims that wait are served in the order in which they asked, and no claim grows past them. So a large one
//     is never starved by small ones.
//   - A claim that waits holds nothing. So waiters never wait for each other.
//   - A claim for more than the pool is granted once the pool is nearly empty. So nothing is too large to get through,
//     and only one such claim is held at a time.
//
// A weighted semaphore was rejected, because most sizes are known only afterwards. Set takes what is already in
// memory, even if that overdraws the pool, and others then wait until it is paid back.
type Pool struct {
	rose chan struct{}

	mu               sync.Mutex
	size, used, peak int
	waiting          []*Claim
}

// peakStep is what a peak is rounded up to, so that it seldom rises.
const peakStep = 1 << 20

// NewPool returns a pool of which nothing is claimed. Whenever its peak rises, rose gets a value if it has room for one.
func NewPool(size int, rose chan struct{}) *Pool { return &Pool{size: size, rose: rose} }

// Resize takes nothing from the claims that hold more than the new size.
func (p *Pool) Resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	p.serve()
}

// ForgetPeak begins a new peak at what is used now.
func (p *Pool) ForgetPeak() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peak = p.used
}

// Usage describes a pool at one moment. Used may be more than Size. Waiting counts claims, and the others bytes.
type Usage struct{ Size, Used, Peak, Waiting int }

// Usage says how the pool is used now.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Usage{p.size, p.used, p.peak, len(p.waiting)}
}

// Contended reports that some claim waits, so that holders should give back what they can.
func (p *Pool) Contended() bool { return p.Usage().Waiting > 0 }

// fits does not wait for an empty pool, since small amounts that are taken with Set may never all be gone at once.
func (p *Pool) fits(bytes, others int) bool { return others+min(bytes, p.size/4*3) <= p.size }

func (p *Pool) serve() {
	for len(p.waiting) > 0 && p.fits(p.waiting[0].wanted, p.used) {
		c := p.waiting[0]
		p.waiting = slices.Delete(p.waiting, 0, 1)
		c.hold(c.wanted)
		c.wanted = 0
		signal(c.granted)
	}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Claim is what one user has of a pool. Any goroutine may use it.
//
//	holding --Ask, and there is no room--> waiting --its turn comes, or Set--> holding
type Claim struct {
	pool    *Pool
	granted chan struct{}
	// These are guarded by the pool's mutex. wanted is zero unless the claim waits.
	held, wanted int
}

// Claim returns a claim that holds nothing. Whenever it is granted after a wait, granted gets a value if it has room
// for one. That may be nil for a claim that only waits in Await.
func (p *Pool) Claim(granted chan struct{}) *Claim { return &Claim{pool: p, granted: granted} }

func (c *Claim) hold(bytes int) {
	p := c.pool
	if p.used, c.held = p.used+bytes-c.held, bytes; p.used > p.peak {
		p.peak = (p.used + peakStep - 1) / peakStep * peakStep
		signal(p.rose)
	}
}

// Held returns the bytes that the claim holds.
func (c *Claim) Held() int {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.held
}

// Waits reports that the claim has asked, and has not been granted yet.
func (c *Claim) Waits() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.wanted > 0
}

// Grow has the claim hold at least so many bytes if it can without a wait, and reports whether it does.
func (c *Claim) Grow(bytes int) bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.grow(bytes)
}

func (c *Claim) grow(bytes int) bool {
	if p := c.pool; bytes > c.held && len(p.waiting) == 0 && p.fits(bytes, p.used-c.held) {
		c.hold(bytes)
	}
	return c.held >= bytes
}

// Ask reports whether the claim holds what it needs, and otherwise has it wait for so many bytes. It is for a claim that
// is either empty or was granted an earlier Ask. That grant stands even if it was for less, or else a need that keeps
// rising would never be met.
func (c *Claim) Ask(bytes int) bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if c.held > 0 || c.grow(bytes) {
		return true
	}
	if c.wanted == 0 {
		c.wanted, c.pool.waiting = bytes, append(c.pool.waiting, c)
	}
	return false
}

// Await is Ask with the wait. After ctx's error the claim holds nothing.
func (c *Claim) Await(ctx context.Context, bytes int) error {
	if c.granted == nil {
		c.granted = make(chan struct{}, 1)
	}
	for !c.Ask(bytes) {
		select {
		case <-c.granted:
		case <-ctx.Done():
			c.Release()
			return ctx.Err()
		}
	}
	return nil
}

// Set has the claim hold so many bytes, whether or not the pool has them, and ends any wait.
func (c *Claim) Set(bytes int) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.wanted > 0 {
		c.wanted, p.waiting = 0, slices.DeleteFunc(p.waiting, func(other *Claim) bool { return other == c })
	}
	c.hold(bytes)
	p.serve()
}

// Release gives back all that the claim holds, and ends any wait.
func (c *Claim) Release() { c.Set(0) }
