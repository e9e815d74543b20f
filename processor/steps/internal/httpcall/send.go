package httpcall

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

// newPool returns the connections of one step. It keeps one for each call slot, where Go's default of two a host
// would redial for most calls.
//
// All calls share one HTTP/2 connection, which outlives a call that times out. So a connection that has gone silent
// gets a ping, and is closed within about one timeout. To close it at each timeout would fail the other calls on it.
func newPool(timeout time.Duration) *http.Transport {
	patience := min(max(timeout/3, time.Second), 15*time.Second)
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: timeout}).DialContext,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: patience, PingTimeout: patience, WriteByteTimeout: 2 * patience, MaxReceiveBufferPerStream: streamBuffer},
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
}

// send makes one request, and has the next one made on a new connection if the old ones are in doubt.
//
// Go closes the HTTP/1 connection of a call that times out. But whatever silenced that one, such as a firewall that
// forgot it, has probably silenced the idle ones too, unless another call was answered meanwhile.
func (c *Caller) send(ctx context.Context, request *http.Request, tx *turn.Tx) result {
	before := c.responses.Load()
	reply := &replyReader{pool: tx.Replies}
	r := c.exchange(ctx, request, reply)
	if reply.claim != nil {
		reply.claim.Set(len(r.reply))
		tx.HoldForTurn(ctx, reply.claim)
	}
	if r.misdirected || r.Call == fault.CallTimedOut && c.responses.Load() == before {
		(&http.Client{Transport: c.transport}).CloseIdleConnections()
	}
	return r
}

// exchange uses the transport directly: an http.Client would follow redirects and put the URL in its errors.
func (c *Caller) exchange(ctx context.Context, request *http.Request, reply *replyReader) result {
	ctx, timeout, cancel := startTimeout(ctx, c.Timeout)
	defer cancel()
	reply.timeout = timeout
	var connecting, connected atomic.Bool
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connecting.Store(false); connected.Store(true) },
	})))
	if err == nil {
		c.responses.Add(1)
		defer func() { _ = response.Body.Close() }()
		return c.read(ctx, response, reply)
	}
	if connected.Load() && !connecting.Load() {
		err = withoutAnswer(err)
	}
	failed := c.broken(ctx, err, connecting.Load())
	if connecting.Load() && !connected.Load() { // The request may have gone out on an earlier connection otherwise.
		failed.outcome = stored.NotMade
	}
	return failed
}

func (c *Caller) read(ctx context.Context, response *http.Response, reply *replyReader) result {
	if response.StatusCode/100 != 2 && !slices.Contains(c.Accept, response.StatusCode) {
		_, _ = io.CopyN(io.Discard, response.Body, maxDiscarded) // This lets the connection be used again.
		return c.failedStatus(response)
	}
	body, err := reply.read(ctx, response)
	r := result{outcome: stored.Succeeded}
	switch {
	case err != nil:
		return c.broken(ctx, withoutAnswer(err), false)
	case len(body) > maxReply:
		r.Call, r.Err = fault.ReplyTooLarge, fmt.Errorf("%s took the call, but its reply is larger than %d MiB", c.URL.origin, maxReply>>20)
	default:
		r.Call, r.reply = fault.CallSucceeded, replyJSON(response.StatusCode, body)
	}
	return r
}
