package brokers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

const (
	// mostRequests is how many requests a stage has under way to one broker, apart from the fetches that wait
	// for records. It is several times what a broker works on at once, to cover the time on the network.
	mostRequests = 32
	// idleLife is how long a connection is kept unused.
	idleLife = 20 * time.Second
)

var (
	// ErrNoReply means that a request was sent, and that the broker may have acted on it or may yet do so.
	ErrNoReply = errors.New("got no reply, and may still arrive")
	errNotSent = errors.New("could not be sent")
)

// Broker is a pool of connections to one broker. Any goroutine may use it.
//
// A request has a connection to itself until its reply comes. A broker answers a connection's requests one after
// another, so to share one at the same time would let a slow write hold up other tasks.
type Broker struct {
	open context.Context
	// cluster has this broker as its only one.
	cluster  connection.Cluster
	requests wait.Permits
	watch    watch
	// redirects is set once the broker has answered a fetch by naming a follower to read from.
	redirects atomic.Bool

	mu sync.Mutex
	// idle has the last used connection last. That one is used next, so that spare ones expire.
	idle []*conn
}

func newBroker(open context.Context, cluster connection.Cluster, address string) *Broker {
	cluster.Brokers = []string{address}
	b := &Broker{open: open, cluster: cluster, requests: make(wait.Permits, mostRequests)}
	b.watch.broker = b
	return b
}

// Request implements kmsg.Requestor. It sends the request at most once.
func (b *Broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if err := b.requests.Acquire(ctx); err != nil {
		return nil, err
	}
	defer b.requests.Release()
	return b.send(ctx, request)
}

// UpTo returns a Requestor that speaks no later version of a request than the given one.
func (b *Broker) UpTo(version int16) kmsg.Requestor { return cappedBroker{b, version} }

type cappedBroker struct {
	*Broker
	version int16
}

func (b cappedBroker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return b.Broker.Request(ctx, capped{request, b.version})
}

type capped struct {
	kmsg.Request
	version int16
}

func (c capped) MaxVersion() int16 { return min(c.version, c.Request.MaxVersion()) }

func (b *Broker) send(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	c, err := b.borrow()
	if err != nil {
		return nil, err
	}
	c.sent.Store(false)
	response, err := c.broker.Request(ctx, request)
	if err == nil {
		b.giveBack(c)
		return response, nil
	}
	return nil, b.failed(ctx, c, kmsg.NameForKey(request.Key()), err)
}

// failed disposes of a connection whose request got no answer, and says whether that request may still arrive.
func (b *Broker) failed(ctx context.Context, c *conn, name string, cause error) error {
	outcome := errNotSent
	switch _, denied := errors.AsType[*kerr.Error](cause); {
	case ctx.Err() != nil:
		c.client.Close()
		return ctx.Err()
	case c.sent.Load():
		// The other connections have probably broken too, and each would cost a task its transaction.
		c.client.Close()
		b.closeIdle()
		outcome = ErrNoReply
	case denied: // The broker has not accepted the login.
		b.giveBack(c)
		return cause
	default:
		b.giveBack(c)
	}
	return fmt.Errorf("the %s request to %s %w: %w", name, b.cluster.Brokers[0], outcome, cause)
}

// conn is a franz-go client that is told of one broker and no topics. It opens a socket for each kind of request
// that it carries: writes, fetches and all others.
type conn struct {
	client *kgo.Client
	broker *kgo.Broker
	expiry *time.Timer
	// sent is set once any of the present request has been written.
	sent atomic.Bool
}

// OnBrokerWrite implements kgo.HookBrokerWrite. franz-go calls it before it lets the request fail, and itself
// repeats only a request of which it has written nothing.
func (c *conn) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, written int, _, _ time.Duration, _ error) {
	handshake := []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}
	if written > 0 && !slices.Contains(handshake, kmsg.Key(key)) {
		c.sent.Store(true)
	}
}

func (b *Broker) borrow() (_ *conn, err error) {
	if c := b.takeIdle(); c != nil {
		return c, nil
	}
	c := new(conn)
	if c.client, err = kgo.NewClient(append(kafka.Options(b.cluster), kgo.WithHooks(c))...); err != nil {
		return nil, err
	}
	c.broker, c.expiry = c.client.SeedBrokers()[0], time.AfterFunc(idleLife, func() { b.expire(c) })
	return c, nil
}

func (b *Broker) takeIdle() (c *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.idle) - 1; last >= 0 {
		c = b.idle[last]
		b.idle = slices.Delete(b.idle, last, last+1)
	}
	return c
}

func (b *Broker) giveBack(c *conn) {
	b.mu.Lock()
	b.idle = append(b.idle, c)
	c.expiry.Reset(idleLife)
	b.mu.Unlock()
	if b.open.Err() != nil {
		b.closeIdle()
	}
}

// expire leaves a connection alone that is in use.
func (b *Broker) expire(c *conn) {
	b.mu.Lock()
	at := slices.Index(b.idle, c)
	if at >= 0 {
		b.idle = slices.Delete(b.idle, at, at+1)
	}
	b.mu.Unlock()
	if at >= 0 {
		c.client.Close()
	}
}

func (b *Broker) closeIdle() {
	for c := b.takeIdle(); c != nil; c = b.takeIdle() {
		c.expiry.Stop()
		c.client.Close()
	}
}
