package txn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/topology"
)

func TestMeaningHoldsNoVariablesValue(t *testing.T) {
	with := func(salt, value string) meaning {
		p, err := topology.Parse("topology.yaml", []byte(strings.ReplaceAll(`
name: shop
kafka: {brokers: localhost}
stages:
  - name: seq
    source: {topic: in}
    key: value.id + "SALT"
    order: {sequence: 'value["SALT"]', identity: [value.a, '"SALT"']}
    sinks: [{topic: out}]
`, "SALT", salt)), topology.Options{Env: func(string) (string, bool) { return value, true }})
		succeed(t, err)
		return meaningOf(p.Stages[0].Rules)
	}
	// A literal is recorded as format 1 recorded a variable.
	first, format1, second := with("${S}", "hunter1"), with("hunter1", ""), with("${S}", "hunter2")
	if strings.Contains(fmt.Sprint(first), "hunter") {
		t.Errorf("the journal would hold %v", first)
	}
	succeed(t, first.mustBe(format1))
	succeed(t, format1.mustBe(first))
	for _, stored := range []meaning{first, format1} {
		if err := second.mustBe(stored); err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), "${S}") {
			t.Errorf("another value gives %v", err)
		}
	}
}
