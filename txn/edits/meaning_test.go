package edits

import (
	"testing"

	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/journal"
)

func TestEditsThatKeepTheMeaning(t *testing.T) {
	with := func(settings string) journal.Meaning {
		p, err := topology.Parse("topology.yaml", []byte("name: t\nkafka: {brokers: localhost}\n"+
			"stages: [{name: s, source: {topic: in}, sinks: [{topic: out}], "+settings+"}]"), topology.Options{})
		txntest.Must(t, err)
		return MeaningOf(p.Stages[0].Rules)
	}
	for _, edit := range []struct {
		from, to string
		kept     bool
	}{
		{"order: {latest: value.a}", "order: {latest: value.b}", true},
		{"order: {latest: value.a}", "order: {sequence: value.a}", false},
		{"order: {sequence: value.a}", "order: {sequence: value.b}", false},
		{`key: '["(", lower(value.a), value.b ?? nil]'`, `key: '["(", lower(value.a) ?? null, value.b ?? null]'`, true},
		{"order: {latest: value.n, identity: [value.a]}", "order: {latest: value.n, identity: ['value.a ?? null']}", true},
		{"key: '[value.a]'", "key: '[value.a ?? 0]'", false},
		{`key: 'value.a + "x"'`, `key: 'value.a + "(x ?? null)"'`, false},
	} {
		if err := CheckMeaning(with(edit.to), with(edit.from)); (err == nil) != edit.kept {
			t.Errorf("%+v: %v", edit, err)
		}
	}
}
