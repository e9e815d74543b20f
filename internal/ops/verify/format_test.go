package verify

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/format"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/txn/link"
)

// prefixed is a format for tests: a schema's name, a colon, and the document. The schema "new" cannot be fetched.
type prefixed struct{}

func (prefixed) Decode(_ context.Context, wire []byte) ([]byte, error) {
	switch schema, document, _ := bytes.Cut(wire, []byte(":")); string(schema) {
	case "v1", "v2":
		return document, nil
	case "new":
		return nil, format.ErrUnavailable
	}
	return nil, errors.New("it names no schema")
}

func (prefixed) Encode(document, original []byte) ([]byte, error) {
	return append(bytes.Clone(original[:len("v1:")]), document...), nil
}

func TestASourceIsReadInItsFormat(t *testing.T) {
	for _, settings := range []string{
		"steps: [{filter: value.n != 3}]", "steps: [{map: {m: value.n + 1}}]",
		"key: value.id\n  order: {sequence: value.n}", "order: {latest: value.n, stale_topic: stale}",
	} {
		t.Run(settings, func(t *testing.T) {
			w := newWorldIn(t, prefixed{}, "  source: {topics: [a, b]}\n  "+settings+"\n  sinks: [{topic: out}]\n")
			// The last value is JSON, but bad bytes in this format. It must not pass for a document.
			for _, value := range []string{`v1:{"id":"a","n":2}`, `v2:{"id":"a","n":1}`, `v2:{"id":"a","n":2}`, `v1:{"id":"a","n":3}`, `{"id":"a","n":4}`} {
				w.Add(&record.Record{Topic: "a", Key: []byte("a"), Value: []byte(value), Timestamp: w.now.UnixMilli()})
				w.take(lane{"a", 0}, 1)
			}
			w.advance(0)
			if report := w.verify(0); report.Verdict != Passed || report.Sinks[0].Matched == 0 {
				w.fail("not passed", report)
			}
			out := &w.logs[lane{"out", 0}][0]
			out.Value = out.Value[len("v1:"):]
			if report := w.verify(0); report.Verdict != Failed {
				w.fail("took a document for its wire bytes", report)
			}
		})
	}
}

func TestARecordThatCannotBeDecodedYetIsNotJudged(t *testing.T) {
	w := newWorldIn(t, prefixed{}, "  source: {topics: [a, b]}\n  sinks: [{topic: out}]\n")
	v := newVerification(w.plan, &link.Stage{Stage: w.stage}, new(memstore.Store), Options{})
	w.fixCut(v)
	v.spillTo("", 1)
	if err := newInputReader(v).see(t.Context(), &kgo.Record{Topic: "a", Value: []byte("new:{}")}); !errors.Is(err, format.ErrUnavailable) {
		t.Errorf("got %v, want the format's error", err)
	}
}
