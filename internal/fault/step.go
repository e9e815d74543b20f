package fault

import "net/http"

// These rows are for what a step returns, be it a handler or one of eosproc's own.
var (
	// StepRejected is a step's own finding that the record can never pass.
	StepRejected = Class{Scope: Record, Lasts: true}
	// StepFailed is any plain error, a panic, or a handler that ran past its timeout.
	StepFailed = Class{Scope: Key}
	// StepPostponed is a failure of something that the step needs for every key.
	StepPostponed = Class{Scope: Stage}
)

// Call is the row for a call to a service. Its scope is what the result suggests when it is seen alone. Many
// results together can show that the service is down, or that it fails only one key: see calls.Service.
type Call struct {
	Class
	// Judged is set if the service has looked at the request, which shows that it is up.
	Judged bool
	// Declined is set if the service surely did not act, so that a corrected request may have a new idempotency key.
	Declined bool
	// Limited is set if the service asks for fewer calls.
	Limited bool
}

// These rows are for the calls that did not end with a failing status.
var (
	CallSucceeded = Call{Judged: true}
	// CallUnconnected is a connection that could not be made, or that broke.
	CallUnconnected = Call{Class: StepPostponed}
	// CallTimedOut is a request that went out, and got no whole reply in time.
	CallTimedOut = Call{Class: StepFailed}
	// ReplyTooLarge is a success whose reply cannot be kept.
	ReplyTooLarge = Call{Class: StepRejected, Judged: true}
)

// OfStatus returns the row for an HTTP status that is no success. retryAfter says that the reply has the header
// Retry-After, by which the service asks for another attempt whatever the status is.
func OfStatus(code int, retryAfter bool) Call {
	switch code {
	case http.StatusConflict: // The service may still be at work on an earlier attempt.
		return Call{Class: StepFailed, Judged: true}
	case http.StatusTooManyRequests:
		return Call{Class: StepPostponed, Limited: true}
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusMisdirectedRequest, http.StatusTooEarly,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Call{Class: StepPostponed}
	}
	switch {
	case retryAfter:
		return Call{Class: StepPostponed}
	case code == http.StatusForbidden, code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		return Call{Class: StepFailed}
	}
	// A service may answer a POST that succeeded with one of these two.
	return Call{Class: StepRejected, Judged: true, Declined: code != http.StatusFound && code != http.StatusSeeOther}
}
