// Package httpcall makes the requests of a call step, and decides what each failure means for the record.
// Read call.go first. The breaker in breaker.go tells an outage of the service from a few bad records.
package httpcall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

// Caller POSTs each record to a service, and binds the reply for later steps and sinks. Set its exported fields
// and call Init, after which all of a stage's tasks may share it.
type Caller struct {
	URL     URL
	Headers []Header
	// Body is nil to send the record's value.
	Body *expression.Program
	// IdempotencyKey is nil to use the key that the engine makes.
	IdempotencyKey *expression.Program
	Timeout        time.Duration
	// Accept lists the statuses other than 2xx that count as success.
	Accept []int
	// As is the name under which the reply is bound.
	As string

	transport http.RoundTripper
	breaker   *breaker
	neverWait bool
}

// sharedPool keeps a connection for each call slot, where Go's default of two a host would redial for most calls.
var sharedPool = sync.OnceValue(func() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
})

// Init uses the shared pool of connections if transport is nil, and the default logger if log is. With neverWait
// no outage is waited out, so every failure that can be retried spends an attempt.
func (c *Caller) Init(transport http.RoundTripper, log *slog.Logger, neverWait bool) {
	if transport == nil {
		transport = sharedPool()
	}
	c.transport, c.breaker, c.neverWait = transport, newBreaker(c.URL.origin, cmp.Or(log, slog.Default())), neverWait
}

// Run makes the call for one record, unless an earlier attempt at the record has made it and kept the reply.
func (c *Caller) Run(ctx context.Context, tx *turn.Tx) error {
	if reply, succeeded := tx.KeptReply(); succeeded {
		tx.Scope().Bind(c.As, reply)
		return nil
	}
	request, err := c.build(tx)
	if err != nil {
		return err
	}
	ticket, err := c.breaker.admit(ctx, tx.Scope().Key)
	if err != nil {
		return err
	}
	request.Header[idempotencyHeader] = []string{tx.BeginCall(request.asks, request.ownKey)}
	result := c.send(ctx, request.Request)
	if result.err != nil && ctx.Err() != nil {
		return ctx.Err() // The task is stopping, which says nothing about the service.
	}
	excused := !c.neverWait && c.breaker.settle(ticket, result.blame, result.err)
	if result.err == nil {
		tx.Scope().Bind(c.As, result.reply)
	}
	return tx.EndCall(result.outcome, result.reply, result.verdict(excused))
}

// prepared is a request that lacks only its idempotency key.
type prepared struct {
	*http.Request
	// ownKey is the result of `idempotency_key`, if the step has one.
	ownKey string
	// asks is its address, its body and the headers that depend on the record. A fixed header is left out,
	// since a new token makes no new request.
	asks []byte
}

func (c *Caller) build(tx *turn.Tx) (request prepared, err error) {
	address, err := c.URL.render(tx)
	if err != nil {
		return request, err
	}
	body := tx.Value()
	if c.Body != nil {
		if body, err = c.Body.AppendJSON(nil, tx.Scope()); err != nil {
			return request, turn.BadExpression(c.Body, err)
		}
	}
	request.Request, err = http.NewRequestWithContext(context.Background(), http.MethodPost, address, bytes.NewReader(body))
	if err != nil { // The error is not passed on, because it quotes the address.
		return request, turn.Reject(errors.New("the record makes the call's url invalid"))
	}
	request.asks = record.AppendBytes(record.AppendString(nil, address), body)
	if request.ownKey, err = c.ownKey(tx); err != nil {
		return request, err
	}
	return request, c.setHeaders(&request, tx)
}

func (c *Caller) setHeaders(request *prepared, tx *turn.Tx) error {
	request.Header["Content-Type"] = []string{"application/json"}
	request.Header["User-Agent"] = []string{"eosproc"}
	if user := c.URL.user; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for _, header := range c.Headers {
		value, present, err := header.render(tx)
		switch {
		case err != nil:
			return err
		case present && header.name == "Host":
			request.Host = value
		case present:
			request.Header[header.name] = []string{value}
		}
		if header.readsRecord() {
			request.asks = record.AppendString(request.asks, value)
		}
	}
	return nil
}

func (c *Caller) ownKey(tx *turn.Tx) (string, error) {
	if c.IdempotencyKey == nil {
		return "", nil
	}
	key, err := tx.OwnKey(c.IdempotencyKey)
	if err != nil {
		return "", err
	}
	return key, checkHeaderValue(idempotencyHeader, key)
}

// send uses the transport directly: an http.Client would follow redirects and put the URL in its errors.
func (c *Caller) send(ctx context.Context, request *http.Request) result {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var connecting, connected atomic.Bool
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connecting.Store(false); connected.Store(true) },
	})))
	if err != nil {
		if connected.Load() && !connecting.Load() {
			err = withoutAnswer(err)
		}
		failed := c.broken(ctx, err, connecting.Load())
		if connecting.Load() && !connected.Load() { // The request may have gone out on an earlier connection otherwise.
			failed.outcome = stored.NotMade
		}
		return failed
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 && !slices.Contains(c.Accept, response.StatusCode) {
		_, _ = io.CopyN(io.Discard, response.Body, maxDiscarded) // This lets the connection be used again.
		return c.failedStatus(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return c.broken(ctx, withoutAnswer(err), false)
	case len(body) > maxReply:
		return result{outcome: stored.Succeeded, err: fmt.Errorf("%s took the call, but its reply is larger than %d MiB", c.URL.origin, maxReply>>20)}
	}
	return result{outcome: stored.Succeeded, reply: replyJSON(response.StatusCode, body)}
}
