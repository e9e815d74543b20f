package steps_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// provider acts once for each idempotency key, repeats its answer, and refuses a used key with another body.
// Its /ship refuses an address that is "nowhere".
type provider struct {
	faults  map[string][]int // by path: the statuses of the next requests, which take effect if they are 504
	bodies  map[string]string
	refused map[string]bool
	reply   string

	keys    map[string][]string // by path: of every request
	effects []string
}

func newProvider() *provider {
	return &provider{
		faults: map[string][]int{}, bodies: map[string]string{}, refused: map[string]bool{}, keys: map[string][]string{}, reply: `{"id":"ch_1"}`,
	}
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	path, key, status := r.URL.Path[1:], r.Header.Get("Idempotency-Key"), 0
	p.keys[path] = append(p.keys[path], key)
	if faults := p.faults[path]; len(faults) > 0 {
		status, p.faults[path] = faults[0], faults[1:]
	}
	switch status {
	case 0:
		status = p.act(path, path+key, string(body))
	case http.StatusGatewayTimeout:
		p.act(path, path+key, string(body))
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(p.reply))}, nil
}

func (p *provider) act(path, key, body string) (status int) {
	first, used := p.bodies[key]
	if !used {
		p.bodies[key], p.refused[key] = body, path == "ship" && strings.Contains(body, "nowhere")
	}
	if used && first != body || p.refused[key] {
		return http.StatusUnprocessableEntity
	}
	if !used {
		p.effects = append(p.effects, path+" "+body)
	}
	return http.StatusOK
}

func (p *provider) expect(t *testing.T, effects ...string) {
	t.Helper()
	if !slices.Equal(p.effects, effects) {
		t.Errorf("the provider did %q, want %q", p.effects, effects)
	}
}

const (
	chargeAndShip = `
steps:
- {name: charge, call: {url: "http://provider/charge", as: paid}}
- {name: ship, call: {url: "http://provider/ship"}}
- map: {charge: paid.body.id}`

	nowhere, home, office = `{"n":1,"to":"nowhere"}`, `{"n":1,"to":"home"}`, `{"n":1,"to":"office"}`
	shippedHome           = `{"n":1,"to":"home","charge":"ch_1"}`
)

// retry retries the one open letter of the key k.
func (d driver) retry(change func(*stored.Command)) error {
	command := d.Stage("s").Key("k").Letters[0].Command(stored.Retry)
	change(&command)
	return d.Stage("s").Command(command)
}

func with(value string) func(*stored.Command) {
	return func(c *stored.Command) { c.Value = []byte(value) }
}

func unchanged(*stored.Command) {}

func underEveryRule(t *testing.T, test func(t *testing.T, order string)) {
	for name, order := range map[string]string{
		"arrival": "", "sequence": "order: {sequence: value.n}", "latest": "order: {latest: value.n}", "drop": "order: {sequence: value.n, repeats: drop}",
	} {
		t.Run(name, func(t *testing.T) { test(t, order) })
	}
}

func TestACorrectionRepeatsNoCallAndGivesTheRefusedOneANewKey(t *testing.T) {
	underEveryRule(t, func(t *testing.T, order string) {
		var shipKeys [2][]string
		for run := range shipKeys {
			p := newProvider()
			d := drive(t, p, order+chargeAndShip)
			d.send("k", nowhere)
			d.must(d.Restart())
			d.must(d.retry(unchanged))
			d.must(d.retry(with(home)))
			d.expect("out", shippedHome)
			p.expect(t, "charge "+nowhere, "ship "+home)
			if shipKeys[run] = p.keys["ship"]; len(p.keys["charge"]) != 1 || shipKeys[run][0] != shipKeys[run][1] {
				t.Errorf("the requests had the keys %q", p.keys)
			}
		}
		if !slices.Equal(shipKeys[0], shipKeys[1]) {
			t.Errorf("a replay arrived at other keys: %q", shipKeys)
		}
	})
}

func TestAReplyWaitsWithItsRecord(t *testing.T) {
	p := newProvider()
	p.faults["ship"] = slices.Repeat([]int{http.StatusServiceUnavailable}, 60)
	d := drive(t, p, "retry: ["+strings.Repeat("1s, ", 60)+"]"+chargeAndShip)
	d.send("k", home)
	d.must(d.Advance(30 * time.Second))
	d.must(d.Restart())
	calls := d.Stage("s").Key("k").Records[0].Calls
	if got := fmt.Sprint(calls[0].Step, " ", calls[0].Outcome, ", ", calls[1].Outcome); got != "charge succeeded, unknown" {
		t.Errorf("the record's calls are: %s", got)
	}
	d.must(d.Advance(30 * time.Second))
	d.expect("out", shippedHome)
	if charges := len(p.keys["charge"]); charges != 1 {
		t.Errorf("charge was called %d times", charges)
	}
}

func TestAFailureAfterTheLastCallRepeatsNone(t *testing.T) {
	p := newProvider()
	d := drive(t, p, "order: {sequence: value.n}"+chargeAndShip+"\n- require: value.ok == true")
	d.send("k", home)
	d.must(d.retry(with(`{"n":1,"ok":true}`)))
	d.expect("out", `{"n":1,"ok":true,"charge":"ch_1"}`)
	p.expect(t, "charge "+home, "ship "+home)
}

func TestACallThatMayHaveSucceededKeepsItsKey(t *testing.T) {
	underEveryRule(t, func(t *testing.T, order string) {
		p := newProvider()
		p.faults["charge"] = []int{http.StatusGatewayTimeout}
		d := drive(t, p, "retry: []\n"+order+chargeAndShip)
		d.send("k", home)
		// Each refusal is of the key, so not even the second correction may change it.
		d.must(d.retry(with(office)))
		d.must(d.retry(with(nowhere)))
		d.expectLetters("exhausted", "--new-key charge", "--new-key charge")
		d.must(d.retry(with(home)))
		d.expect("out", shippedHome)
		p.expect(t, "charge "+home, "ship "+home)
	})
}

func TestARefusalOfTheSameRequestEndsTheDoubt(t *testing.T) {
	p := newProvider()
	p.faults["ship"] = []int{http.StatusGatewayTimeout}
	d := drive(t, p, chargeAndShip)
	d.send("k", nowhere)
	d.must(d.Advance(time.Second))
	d.must(d.retry(with(home)))
	p.expect(t, "charge "+nowhere, "ship "+home)
}

func TestALaterCallHasTheKeyOfTheRecordAsItCame(t *testing.T) {
	var keys []string
	for _, corrected := range []bool{false, true} {
		p := newProvider()
		d := drive(t, p, "order: {sequence: value.n}"+chargeAndShip)
		if corrected {
			p.faults["charge"] = []int{http.StatusBadRequest}
		}
		if d.send("k", home); corrected {
			d.must(d.retry(with(office)))
		}
		keys = append(keys, p.keys["ship"]...)
	}
	if len(keys) != 2 || keys[0] != keys[1] {
		t.Errorf("ship had the keys %q", keys)
	}
}

func TestAnOperatorCanHaveACallMadeAnew(t *testing.T) {
	p := newProvider()
	d := drive(t, p, chargeAndShip)
	d.send("k", nowhere)
	if err := d.retry(func(c *stored.Command) { c.NewKey = "chrage" }); err == nil || !strings.Contains(err.Error(), "charge, ship") {
		t.Errorf("a step that does not exist gave %v", err)
	}
	d.must(d.retry(func(c *stored.Command) { c.Value, c.NewKey = []byte(home), "charge" }))
	p.expect(t, "charge "+nowhere, "charge "+home, "ship "+home)
}

func TestATopologysOwnKeyIsOnlyPinned(t *testing.T) {
	for status, want := range map[int][]string{http.StatusBadRequest: {"home", "office"}, http.StatusBadGateway: {"home", "home"}} {
		p := newProvider()
		p.faults["charge"] = []int{status}
		d := drive(t, p, "retry: []\nsteps: [call: {url: 'http://provider/charge', idempotency_key: value.to}]")
		d.send("k", home)
		d.must(d.retry(with(office)))
		if got := p.keys["charge"]; !slices.Equal(got, want) {
			t.Errorf("after %d the keys are %q, want %q", status, got, want)
		}
	}
}

func TestATopologysOwnKeyNeedsAllItsParts(t *testing.T) {
	p := newProvider()
	d := drive(t, p, "steps: [call: {url: 'http://provider/charge', idempotency_key: '[value.shop, value.id]'}]")
	d.send("k", `{"shop":"s"}`, `{"shop":"s","id":null}`, `{"shop":"s","id":7.0}`)
	d.expectLetters("value.id is missing")
	if want := []string{`["s",null]`, `["s",7]`}; !slices.Equal(p.keys["charge"], want) {
		t.Errorf("the keys are %q, want %q", p.keys["charge"], want)
	}
}

func TestAForgottenKeysNumberMakesANewIdempotencyKey(t *testing.T) {
	p := newProvider()
	d := drive(t, p, "order: {sequence: value.n, repeats: drop, last_when: value.n == 1, forget_after: 1m}\nsteps: [call: {url: 'http://provider/charge'}]")
	d.send("k", home)
	d.must(d.Advance(2 * time.Minute))
	d.send("k", office)
	p.expect(t, "charge "+home, "charge "+office)
}

func TestRepeatingAnOldCallNeedsForce(t *testing.T) {
	p := newProvider()
	p.faults["charge"] = []int{http.StatusGatewayTimeout, http.StatusGatewayTimeout}
	d := drive(t, p, "retry: []"+chargeAndShip)
	d.send("k", nowhere)
	d.must(d.Advance(23 * time.Hour))
	d.must(d.retry(unchanged))
	d.must(d.Advance(2 * time.Hour))
	if err := d.retry(unchanged); err == nil || !strings.Contains(err.Error(), "--force") || len(p.keys["charge"]) != 2 {
		t.Fatalf("the retry gave %v, after %d charges", err, len(p.keys["charge"]))
	}
	d.must(d.retry(func(c *stored.Command) { c.Force = true }))
	// Now the charge has succeeded and the shipment was refused, so their age does not matter.
	d.must(d.Advance(48 * time.Hour))
	d.must(d.retry(with(home)))
	d.expect("out", shippedHome)
}

func TestACallThatNeverConnectedLeavesNoDoubt(t *testing.T) {
	refuse := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }}
	d := drive(t, refuse, "retry: []"+chargeAndShip)
	d.send("k", home)
	d.must(d.Advance(48 * time.Hour))
	d.must(d.retry(unchanged))
	d.expectLetters("exhausted", "exhausted")
}

func TestAReplyThatCannotBeKeptIsAskedForAgainUnderItsKey(t *testing.T) {
	p := newProvider()
	p.reply = `{"id":"ch_1","padding":"` + strings.Repeat("x", 900<<10) + `"}`
	p.faults["ship"] = []int{http.StatusServiceUnavailable}
	d := drive(t, p, chargeAndShip)
	d.send("k", `{"padding":"`+strings.Repeat("x", 7<<20+512<<10)+`"}`)
	d.must(d.Advance(time.Second))
	if keys := p.keys["charge"]; len(keys) != 2 || keys[0] != keys[1] || len(p.effects) != 2 || len(d.Values("out")) != 1 {
		t.Errorf("charge had the keys %q, and the provider acted %d times", keys, len(p.effects))
	}
}
