package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/eosproc/eosproc/test/simulation/model"
)

// provider puts the model's services behind a transport that opens no connection.
type provider struct {
	mu sync.Mutex
	*model.Provider
	dice      dice
	recovered bool
	// downUntil ends an outage, in which every call is turned away.
	downUntil time.Time
}

// line is one process's way to the provider.
type line struct {
	*provider
	from *process
}

func (l line) RoundTrip(call *http.Request) (*http.Response, error) {
	request := model.Request{Service: strings.TrimSuffix(call.URL.Host, ".invalid")}
	l.from.must(json.NewDecoder(call.Body).Decode(&request))
	if l.from.alive.Err() != nil {
		return nil, errors.New("the process is dead")
	}
	key := call.Header.Get("Idempotency-Key")
	answer, takes := l.answer(key, request)
	l.from.log.Info("simulator: a call", "key", key[:6], "request", request, "answer", answer)
	if answer.Status == model.KeyReused {
		l.from.count("a service declines a used key", false)
	}
	if err := await(call.Context(), time.After(takes)); err != nil {
		return nil, err
	}
	body := fmt.Sprintf(`{"effect":%d}`, answer.Effect)
	return &http.Response{StatusCode: answer.Status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (p *provider) answer(key string, r model.Request) (answer model.Answer, takes time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch takes = p.dice.between(time.Millisecond, 5*time.Millisecond); {
	case !p.recovered && (time.Now().Before(p.downUntil) || p.dice.percent(5)):
		return p.TurnAway(key), takes
	case !p.recovered && r.Manner == model.Mute:
		takes = time.Minute
	case r.Manner == model.Dawdles:
		takes = 150 * time.Millisecond
	}
	return p.Ask(key, r), takes
}

func (p *provider) recover() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recovered = true
}

func (p *provider) goDown(length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downUntil = time.Now().Add(length)
}
