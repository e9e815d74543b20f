package model

import (
	"fmt"
	"net/http"
)

// Manner is how a service treats a request.
type Manner string

// The manners of a service.
const (
	Accepts       Manner = "accepts"
	Dawdles       Manner = "dawdles"        // accepts, after a while
	Mute          Manner = "mute"           // acts, but its replies are lost until it recovers
	Declines      Manner = "declines"       // a wrong card or address
	DeclinesTwice Manner = "declines twice" // its first correction is wrong too
	Fails         Manner = "fails"          // does nothing, and answers 500
)

// Request is a call's address and body.
type Request struct {
	Service string `json:"-"`
	Order   int    `json:"order"`
	Amount  int64  `json:"amount"`
	Manner  Manner `json:"manner"`
}

// Answer is a service's reply.
type Answer struct {
	Status int
	Effect int // its serial number, if the service acted
}

// KeyReused is the status for a used idempotency key with another request.
const KeyReused = http.StatusUnprocessableEntity

type task struct {
	service string
	order   int
}

type use struct {
	Request
	Answer
}

// Provider runs services that answer each idempotency key once, and then repeat that answer.
type Provider struct {
	uses     map[string]use  // by idempotency key
	doubted  map[string]bool // the keys whose caller may not know what became of them
	effects  map[task]use
	last     map[task]Answer
	findings []Finding
}

// NewProvider returns a Provider that has had no call.
func NewProvider() *Provider {
	return &Provider{uses: map[string]use{}, doubted: map[string]bool{}, effects: map[task]use{}, last: map[task]Answer{}}
}

func (p *Provider) broken(format string, args ...any) {
	p.findings = append(p.findings, Finding{Promise: Once, Detail: fmt.Sprintf(format, args...)})
}

// TurnAway answers a call that gets no further than a proxy.
func (p *Provider) TurnAway(key string) Answer {
	p.doubted[key] = true
	return Answer{Status: http.StatusServiceUnavailable}
}

// Ask answers a call.
func (p *Provider) Ask(key string, r Request) Answer {
	first, used := p.uses[key]
	switch {
	case !used:
		first = use{r, p.act(key, r)}
		p.uses[key] = first
	case first.Service != r.Service || first.Order != r.Order:
		p.broken("%+v and %+v share an idempotency key", first.Request, r)
	case first.Request != r && first.Status == http.StatusBadRequest && !p.doubted[key]:
		p.broken("%+v was refused, and its correction %+v has the same idempotency key", first.Request, r)
	}
	if first.Request != r {
		first.Answer = Answer{Status: KeyReused}
	}
	p.last[task{r.Service, r.Order}] = first.Answer
	return first.Answer
}

func (p *Provider) act(key string, r Request) Answer {
	switch r.Manner {
	case Declines, DeclinesTwice:
		return Answer{Status: http.StatusBadRequest}
	case Fails:
		return Answer{Status: http.StatusInternalServerError}
	}
	answer, t := Answer{Status: http.StatusOK, Effect: len(p.uses) + 1}, task{r.Service, r.Order}
	if earlier, acted := p.effects[t]; acted {
		p.broken("%+v took effect under the new idempotency key %s, after %+v had", r, key, earlier.Request)
	}
	p.effects[t] = use{r, answer}
	return answer
}

// ActedOn returns the request on which a service acted for an order.
func (p *Provider) ActedOn(service string, order int) (r Request, acted bool) {
	effect, acted := p.effects[task{service, order}]
	return effect.Request, acted
}

// LastAnswer returns what a service last said about an order.
func (p *Provider) LastAnswer(service string, order int) Answer { return p.last[task{service, order}] }
