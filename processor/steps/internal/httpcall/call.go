// Package httpcall makes the requests of a call step, and decides what each failure means for the record.
// Read call.go first. Package fault classes each result, and a calls.Service tells an outage from a few bad records.
package httpcall

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/calls"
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

	// Service is set by Init.
	Service *calls.Service

	transport http.RoundTripper
	// responses counts the replies that have begun to arrive.
	responses atomic.Uint64
}

// Init makes a pool of connections if transport is nil. With neverWait no outage is waited out, so every failure
// that can be retried spends an attempt.
func (c *Caller) Init(transport http.RoundTripper, neverWait bool) {
	if c.transport = transport; transport == nil {
		c.transport = newPool(c.Timeout)
	}
	if !neverWait {
		c.Service = new(calls.Service)
	}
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
	ticket := c.Service.Begin(tx.Scope().Key, !tx.HasCalled())
	request.Header[idempotencyHeader] = []string{tx.BeginCall(request.asks, request.ownKey)}
	result := c.send(ctx, request.Request, tx)
	if result.Err != nil && ctx.Err() != nil {
		return ctx.Err() // The task is stopping, or an operator has interrupted the call, which says nothing about the service.
	}
	result.NextBy = result.retryAfter + c.Timeout
	excused := c.Service.End(ticket, result.Result, time.Now())
	if result.Err == nil {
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
