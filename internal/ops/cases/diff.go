package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology/script"
)

// diff collects differences, each as "PATH is GOT, want WANT".
type diff []string

func (d *diff) add(path string, got, want any) {
	*d = append(*d, fmt.Sprintf("%s is %v, want %v", path, got, want))
}

func diffRecord(got processortest.Record, want *script.Pattern, valueName string) (d diff) {
	d.value("key", got.Key, want.Key)
	d.value(valueName, got.Value, want.Value)
	for _, h := range want.Headers {
		d.value("header "+h.Key, header(got, h.Key), &script.Value{Bytes: h.Value})
	}
	if want.Timestamp != 0 && got.Timestamp != want.Timestamp {
		d.add("timestamp", got.Timestamp, want.Timestamp)
	}
	if problem := header(got, "eosproc.error"); !bytes.Contains(problem, []byte(want.Error)) {
		d.add("error", showBytes(problem), fmt.Sprintf("it to contain %q", want.Error))
	}
	return d
}

func diffKey(got core.KeyStatus, want *script.Key) (d diff) {
	for _, field := range want.State {
		stored := []byte(got.State[field.Key])
		if stored == nil {
			stored = []byte("null")
		}
		d.value("state."+field.Key, stored, &script.Value{Bytes: field.Value, Match: script.SameJSON})
	}
	if want.Wait != "" && got.Wait.String() != want.Wait {
		d.add("wait", got.Wait, want.Wait)
	}
	if want.Held >= 0 && got.Held != int64(want.Held) {
		d.add("held", got.Held, want.Held)
	}
	if want.Attempts >= 0 && got.Attempts != int64(want.Attempts) {
		d.add("attempts", got.Attempts, want.Attempts)
	}
	for _, call := range want.Calls {
		if outcome := outcomeOf(got, call.Step).String(); outcome != call.Outcome {
			d.add("calls."+call.Step, outcome, call.Outcome)
		}
	}
	return d
}

// outcomeOf returns the outcome of a step's call for the record that waits for a retry, or else for the first open dead letter.
func outcomeOf(status core.KeyStatus, step string) stored.Outcome {
	var calls []calls.Call
	if status.Wait == stored.Retrying {
		calls = status.Records[0].Calls
	} else if len(status.Letters) > 0 {
		calls = status.Letters[0].Record.Calls
	}
	for _, call := range calls {
		if call.Step == step {
			return call.Outcome
		}
	}
	return stored.NotMade
}

func (d *diff) value(path string, got []byte, want *script.Value) {
	if want == nil || (got == nil) == (want.Bytes == nil) && bytes.Equal(got, want.Bytes) {
		return
	}
	if text := bytes.TrimPrefix(got, []byte("\ufeff")); want.Match != script.SameBytes && json.Valid(text) {
		d.json(path, decode(text), decode(want.Bytes), want.Match == script.SomeJSON)
		return
	}
	d.add(path, showBytes(got), showBytes(want.Bytes))
}

func decode(valid []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func (d *diff) json(path string, got, want any, partial bool) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			d.object(path, got, want, partial)
			return
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				d.json(fmt.Sprintf("%s[%d]", path, i), got[i], want[i], partial)
			}
			return
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && sameNumber(got, want) {
			return
		}
	}
	if !reflect.DeepEqual(got, want) {
		d.add(path, showJSON(got), showJSON(want))
	}
}

func (d *diff) object(path string, got, want map[string]any, partial bool) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if member, present := got[name]; present {
			d.json(path+"."+name, member, want[name], partial)
		} else {
			d.add(path+"."+name, "missing", showJSON(want[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if _, wanted := want[name]; !wanted && !partial {
			d.add(path+"."+name, showJSON(got[name]), "no such field")
		}
	}
}

func sameNumber(a, b json.Number) bool {
	x, _, errX := apd.NewFromString(string(a))
	y, _, errY := apd.NewFromString(string(b))
	return errX == nil && errY == nil && x.Cmp(y) == 0
}

// header returns the last header of a name, or nil.
func header(r processortest.Record, name string) (value []byte) {
	for _, h := range r.Headers {
		if h.Key == name {
			value = h.Value
		}
	}
	return value
}

func showRecord(r processortest.Record) string { return showBytes(r.Key) + " " + showBytes(r.Value) }

func showLetter(r processortest.Record) string {
	problem, _, _ := bytes.Cut(header(r, "eosproc.error"), []byte("\n")) // A panic's stack follows the first line.
	return fmt.Sprintf("%s %s (%s) %s", showBytes(header(r, "eosproc.key")), header(r, "eosproc.reason"), problem, showBytes(r.Value))
}

func showJSON(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The value came from JSON, so this cannot fail.
	return showBytes(bytes.TrimSpace(out.Bytes()))
}

func showBytes(b []byte) string {
	const most = 500
	switch {
	case b == nil:
		return "(null)"
	case len(b) > most:
		return fmt.Sprintf("%s... (%d bytes)", b[:most], len(b))
	case len(b) == 0 || strings.TrimSpace(string(b)) != string(b):
		return fmt.Sprintf("%q", b)
	}
	return string(b)
}
