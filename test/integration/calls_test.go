//go:build unix

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A provider acts once for each idempotency key, and declines a used key with another body.
// Its /ship also declines an address that is "nowhere".
type provider struct {
	url string

	mu sync.Mutex
	// bodies is indexed by idempotency key.
	bodies map[string]string
	// requests counts the requests to each path.
	requests map[string]int
	effects  []string
	// down is a path that answers 503.
	down string
}

func (s *scene) newProvider() *provider {
	p := &provider{bodies: map[string]string{}, requests: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The read fails if the caller was killed.
		if body, err := io.ReadAll(r.Body); err == nil {
			w.WriteHeader(p.answer(r.URL.Path, r.Header.Get("Idempotency-Key"), string(body)))
			fmt.Fprint(w, `{"id":"secret-receipt"}`)
		}
	}))
	s.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) answer(path, key, body string) (status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests[path]++; path == p.down {
		return http.StatusServiceUnavailable
	}
	first, used := p.bodies[key]
	if !used {
		p.bodies[key] = body
	}
	if used && first != body || path == "/ship" && strings.Contains(body, "nowhere") {
		return http.StatusUnprocessableEntity
	}
	if !used {
		p.effects = append(p.effects, path+" "+body)
	}
	return http.StatusOK
}

func (p *provider) setDown(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = path
}

func (p *provider) count(path string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[path]
}

func (s *scene) awaitRequests(p *provider, path string, atLeast int) {
	s.Helper()
	s.eventually(func() error {
		if got := p.count(path); got < atLeast {
			return fmt.Errorf("%s has had %d requests, want %d", path, got, atLeast)
		}
		return nil
	})
}

func (s *scene) expectEffects(p *provider, want ...string) {
	s.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(p.effects)), want) {
		s.Errorf("the provider did %q, want %q", p.effects, want)
	}
}

func (s *scene) chargeAndShip(order string) *provider {
	p := s.newProvider()
	s.stages = fmt.Sprintf(`
  - name: seq
    source: {topic: @in, start: earliest}
    %s
    steps:
      - require: value.to != ""
      - {name: charge, call: {url: %[2]s/charge, as: paid}}
      - {name: ship, call: {url: %[2]s/ship}}
    sinks:
      - {topic: @out, value: paid.body}
`, order, p.url)
	s.create("in", 1)
	return p
}

const toNowhere, toHome = `{"n":1,"to":"nowhere"}`, `{"n":1,"to":"home"}`

func ofKey(key, value string) *kgo.Record { return &kgo.Record{Key: []byte(key), Value: []byte(value)} }

func receipt() *kgo.Record { return ofKey("A", `{"id":"secret-receipt"}`) }

func TestCorrectedAddressIsChargedOnce(t *testing.T) {
	t.Parallel()
	for name, order := range map[string]string{"sequence": "order: {sequence: value.n}", "no rule": ""} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			p := s.chargeAndShip(order)
			s.send("in", ofKey("A", toNowhere))
			first := s.start("a")
			s.read("seq.dead-letters", 1)
			first.stop()
			s.wipe("a")
			s.start("a").awaitTasks(1)

			story := s.operate(0, "key", "A").stdout
			corrected := s.operate(0, "retry", "A", "--value", s.operatorFile("fixed.json", toHome))
			s.expect("out", receipt())
			s.expectEffects(p, "/charge "+toNowhere, "/ship "+toHome)
			corrected.says("succeeded before the correction, so they are not made again: charge.")
			reply{s: s, stdout: story}.says("charge succeeded", "ship refused")
			if p.count("/charge") != 1 || strings.Contains(story, "secret-receipt") {
				t.Errorf("charge was called %d times, and the key's story is:\n%s", p.count("/charge"), story)
			}
		})
	}
}

func TestReplyWaitsOutTheNextServicesOutage(t *testing.T) {
	s := newScene(t, "")
	p := s.chargeAndShip("")
	p.setDown("/ship")
	s.send("in", ofKey("A", toHome))
	first := s.start("a")
	s.awaitRequests(p, "/ship", 2) // A retry starts only once the failure is committed.
	first.Kill()
	p.setDown("")
	s.start("a")
	s.expect("out", receipt())
	if charges := p.count("/charge"); charges != 1 {
		t.Errorf("charge was called %d times", charges)
	}
}

func TestDryRunChecksTheValue(t *testing.T) {
	s := newScene(t, "")
	p := s.chargeAndShip("order: {sequence: value.n}")
	s.send("in", ofKey("A", toNowhere))
	s.start("a")
	s.read("seq.dead-letters", 1)
	dryRun := func(status int, value string, flags ...string) reply {
		return s.operate(status, append([]string{"retry", "A", "--dry-run", "--value", s.operatorFile("fixed.json", value)}, flags...)...)
	}
	dryRun(1, `{"n":2,"to":"home"}`).says("value.n must stay 1", "nothing was sent")
	dryRun(1, `{"n":1,"to":`).says("not JSON")
	dryRun(1, `{"n":1,"to":""}`).says("would become a dead letter again", "step require#1")
	dryRun(1, toHome, "--new-key", "chrage").says("charge, ship")
	dryRun(0, toHome).says("The value passes")
	s.expectEffects(p, "/charge "+toNowhere)

	s.operate(0, "retry", "A", "--value", s.operatorFile("fixed.json", toHome), "--new-key", "charge")
	s.expectEffects(p, "/charge "+toHome, "/charge "+toNowhere, "/ship "+toHome)
	s.operate(0, "key", "A").says("retry --value --new-key charge")
}

// The two copies have different idempotency keys, and a restarted task reads the source "in" first.
func TestCrashLetsNoOtherCopyCharge(t *testing.T) {
	s := newScene(t, "")
	p := s.newProvider()
	s.stages = fmt.Sprintf(`
  - name: seq
    source: {topics: [@in, @mirror], start: earliest}
    commit_interval: 2s
    steps:
      - dedupe: {id: value.n}
      - call: {url: %s/charge}
    sinks:
      - topic: @out
`, p.url)
	s.create("in", 1)
	s.create("mirror", 1)
	first := s.start("a").awaitTasks(1)
	s.send("in", ofKey("early", "{\"n\":0}")) // Its commit starts the interval.
	s.read("out", 1)
	s.send("mirror", ofKey("A", toHome))
	s.awaitRequests(p, "/charge", 2)
	first.Kill()
	s.send("in", ofKey("A", toHome))
	s.start("a")
	s.awaitNoLag("seq", "in", "mirror")
	s.expect("out", ofKey("early", "{\"n\":0}"), ofKey("A", toHome))
	s.expectEffects(p, `/charge {"n":0}`, "/charge "+toHome)
}
