package edits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/journal"
)

func TestMeaningHoldsNoVariablesValue(t *testing.T) {
	with := func(salt, value string) journal.Meaning {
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
		txntest.Must(t, err)
		return MeaningOf(p.Stages[0].Rules)
	}
	// A literal is recorded as format 1 recorded a variable.
	first, format1, second := with("${S}", "hunter1"), with("hunter1", ""), with("${S}", "hunter2")
	if strings.Contains(fmt.Sprint(first), "hunter") {
		t.Errorf("the journal would hold %v", first)
	}
	txntest.Must(t, CheckMeaning(first, format1))
	txntest.Must(t, CheckMeaning(format1, first))
	for _, stored := range []journal.Meaning{first, format1} {
		if err := CheckMeaning(second, stored); err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), "${S}") {
			t.Errorf("another value gives %v", err)
		}
	}
}
