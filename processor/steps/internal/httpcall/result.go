package httpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

const (
	maxReply      = 1 << 20
	maxDiscarded  = 64 << 10
	maxRetryAfter = time.Hour
)

// result is how one request ended.
type result struct {
	calls.Result
	outcome stored.Outcome
	// reply is JSON, and is set only if Err is nil.
	reply      []byte
	retryAfter time.Duration
	// misdirected is set if the service says that the connection leads to the wrong server.
	misdirected bool
	// timedOut is set if the call took its whole timeout, be it to connect or to answer.
	timedOut bool
}

// verdict is the step's error. A failure that is excused spends none of the key's attempts.
func (r result) verdict(excused bool) error {
	switch {
	case r.Err == nil:
		return nil
	case r.Lasts:
		return turn.Reject(r.Err)
	}
	failure := turn.RetryAfter(r.Err, r.retryAfter)
	if excused {
		failure = turn.Postpone(r.Err, max(r.retryAfter, calls.OutagePause))
	}
	if r.timedOut {
		return failure
	}
	return turn.Promptly(failure)
}

// broken is the result of a request that got no whole reply.
func (c *Caller) broken(ctx context.Context, err error, connecting bool) result {
	r := result{Result: calls.Result{Call: fault.CallUnconnected, Did: "been unreachable"}, outcome: stored.Unknown}
	switch {
	case ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded):
		r.Err = fmt.Errorf("cannot call %s: %w", c.URL.origin, err)
	case connecting:
		r.Err, r.timedOut = fmt.Errorf("cannot connect to %s within %s", c.URL.origin, c.Timeout), true
	default:
		r.Call, r.Did = fault.CallTimedOut, "answered no call within "+c.Timeout.String()
		r.Err, r.timedOut = fmt.Errorf("%s did not answer within %s", c.URL.origin, c.Timeout), true
	}
	return r
}

var errBadAnswer = errors.New("the connection ended, or the answer is not valid HTTP")

// withoutAnswer is for an error on a connection that was made. Go's own quote whatever they could not parse,
// which may be the reply, so only those of the network are passed on.
func withoutAnswer(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	for _, plain := range []error{context.DeadlineExceeded, io.ErrUnexpectedEOF, io.EOF} {
		if errors.Is(err, plain) {
			return plain
		}
	}
	return errBadAnswer
}

// failedStatus is the result of a status that is no success. The reply's text stays out of the error, because
// services echo what they were sent, credentials included.
func (c *Caller) failedStatus(response *http.Response) result {
	code, retryAfter := response.StatusCode, response.Header.Get("Retry-After")
	r := result{outcome: stored.Unknown, retryAfter: parseRetryAfter(retryAfter, time.Now()), misdirected: code == http.StatusMisdirectedRequest}
	r.Call, r.Did = fault.OfStatus(code, retryAfter != ""), strings.TrimSpace("answered "+strconv.Itoa(code)+" "+http.StatusText(code))
	if r.Err = errors.New(c.URL.origin + " " + r.Did); code/100 == 3 {
		r.Err = fmt.Errorf("%w; calls follow no redirect, so give the final address as url", r.Err)
	}
	if r.Declined {
		r.outcome = stored.Declined
	}
	return r
}

// parseRetryAfter reads seconds or a date. Anything else is no wait.
func parseRetryAfter(header string, now time.Time) time.Duration {
	header = strings.TrimSpace(header)
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// replyJSON holds the body as it came if it is JSON, as null if it is empty, and else as text.
func replyJSON(status int, body []byte) []byte {
	reply := fmt.Appendf(make([]byte, 0, len(body)+32), `{"status":%d,"body":`, status)
	switch body = bytes.TrimPrefix(body, []byte("\ufeff")); {
	case len(body) == 0:
		reply = append(reply, "null"...)
	case json.Valid(body) && utf8.Valid(body):
		reply = append(reply, bytes.TrimSpace(body)...)
	default:
		reply = record.AppendQuoted(reply, string(body))
	}
	return append(reply, '}')
}
