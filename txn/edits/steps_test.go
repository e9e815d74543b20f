package edits

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

// owningSteps compiles steps that are separated by semicolons. The first is on line 7.
func owningSteps(t *testing.T, steps string) stepList {
	t.Helper()
	file := "name: t\nkafka: {brokers: 'localhost:9092'}\nstages:\n- name: s\n  source: {topic: in, start: earliest}\n  steps:\n"
	for step := range strings.SplitSeq(steps, ";") {
		file += "  - {" + step + "}\n"
	}
	file = strings.NewReplacer("CHARGE", "call: {url: 'http://x/charge'}", "SHIP", "call: {url: 'http://x/ship'}", "MAIL", "call: {url: 'http://x/mail'}").Replace(file)
	path := filepath.Join(t.TempDir(), "topology.yaml")
	txntest.Must(t, os.WriteFile(path, []byte(file+"  sinks: [{topic: out}]\n"), 0o600))
	nothing := func(context.Context, *processor.Tx) error { return nil }
	p, err := topology.Load(path, topology.Options{Handlers: []processor.Handler{{Name: "service", Run: nothing}, {Name: "other", Run: nothing}}})
	txntest.Must(t, err)
	return p.Stages[0].Rules.Owners
}

func TestStepEdits(t *testing.T) {
	// Each case is the versions of the steps, oldest first, and what the error for the last one says.
	for name, c := range map[string][]string{
		"another address":            {"CHARGE", "call: {url: 'http://y/pay', timeout: 1s, body: value.a}", ""},
		"a step below":               {"CHARGE", "CHARGE; SHIP", ""},
		"a step below, a new body":   {"CHARGE", "call: {url: 'http://x/charge', body: value.a}; SHIP", ""},
		"another kind above":         {"CHARGE", "dedupe: {id: value.id}; filter: value.a; CHARGE", ""},
		"named above named":          {"name: a, CHARGE", "name: b, SHIP; name: a, CHARGE", ""},
		"named steps change places":  {"name: a, CHARGE; name: b, SHIP", "name: b, SHIP; name: a, CHARGE", ""},
		"the last removed":           {"CHARGE; SHIP", "CHARGE", ""},
		"all removed":                {"CHARGE", "filter: value.a", ""},
		"a removed one is back":      {"CHARGE; SHIP", "CHARGE", "CHARGE; SHIP; MAIL", ""},
		"an old instance restarts":   {"CHARGE", "name: b, SHIP; name: 'call#1', MAIL", "CHARGE", ""},
		"the name that was asked":    {"CHARGE; SHIP", "name: m, MAIL; name: call#1, CHARGE; name: call#2, SHIP", ""},
		"renamed on purpose":         {"name: a, CHARGE", "name: b, replaces: a, CHARGE", ""},
		"and edited later":           {"name: a, CHARGE", "name: b, replaces: a, CHARGE", "name: b, when: value.a, CHARGE", ""},
		"another handler above":      {"handler: service", "handler: other; handler: service, when: value.a", ""},
		"a call above":               {"CHARGE", "SHIP; CHARGE", "line 8 was call#1 and is now call#2: add `name: call#1`"},
		"a named call above":         {"CHARGE", "name: s, SHIP; CHARGE", "line 8 was call#1"},
		"a call above two":           {"CHARGE; SHIP", "MAIL; CHARGE; SHIP", "line 9 was call#2 and is now call#3"},
		"a dedupe above":             {"dedupe: {id: value.a}", "dedupe: {id: value.b}; dedupe: {id: value.a, for: 1h}", "add `name: dedupe#1`"},
		"the same handler above":     {"handler: service", "handler: service, when: value.a; handler: service", "add `name: service`"},
		"the first removed":          {"CHARGE; SHIP", "SHIP", "line 7 was call#2 and is now call#1"},
		"two change places":          {"CHARGE; SHIP", "SHIP; CHARGE", "line 7 was call#2"},
		"renamed":                    {"name: a, CHARGE", "name: b, CHARGE", "add `name: a`"},
		"given a name":               {"CHARGE", "name: charge, CHARGE", "add `name: call#1`"},
		"renamed, another address":   {"name: a, CHARGE", "name: b, SHIP", "is new, and a is gone"},
		"a handler renamed":          {"handler: service", "handler: other", "`name: service`"},
		"above, and another address": {"CHARGE", "SHIP; MAIL", "line 7 may or may not be the earlier call#1"},
		"only the query differs":     {"call: {url: 'http://x/?a'}", "call: {url: 'http://x/?b'}; call: {url: 'http://x/?a'}", "may or may not"},
		"a removed step's rank":      {"CHARGE; SHIP", "CHARGE", "CHARGE; MAIL", "line 8 would take over from call#2"},
	} {
		t.Run(name, func(t *testing.T) {
			var versions [][]core.OwningStep
			var err error
			for _, steps := range c[:len(c)-1] {
				txntest.Must(t, err)
				now := owningSteps(t, steps)
				err, versions = checkSteps(versions, now), append(versions, now)
			}
			if want := c[len(c)-1]; (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestRecordedStepsDoNotDependOnSecrets(t *testing.T) {
	recorded := func(secret string) string {
		t.Setenv("SECRET", secret)
		encoded, err := json.Marshal(owningSteps(t, strings.ReplaceAll(
			`call: {url: 'http://u:@@@x/${SECRET}?key=@@', headers: {Authorization: '@@'}, body: '"${SECRET}"'}`, "@@", secret)))
		txntest.Must(t, err)
		return string(encoded)
	}
	if one, other := recorded("one"), recorded("other"); one != other {
		t.Errorf("the journal would hold %s or %s", one, other)
	}
}
