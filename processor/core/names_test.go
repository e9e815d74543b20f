package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/processor/order"
)

func (f fixture) wantError(part string) {
	f.Helper()
	letters := f.stage.DeadLetters()
	if problem := header(letters[len(letters)-1], "eosproc.error"); !strings.Contains(problem, part) {
		f.Fatalf("the error is %q, want it to have %q", problem, part)
	}
}

func TestAnAbsentPartNamesNothing(t *testing.T) {
	for settings, reason := range map[string]string{
		"steps: [{dedupe: {id: [headers.source, headers.id]}}]":        "rejected",
		"steps: [{dedupe: {id: {n: value.n, from: headers.source}}}]":  "rejected",
		"key: 'string([key, headers.source])'":                         "unreadable",
		"order: {sequence: value.n, identity: [key, headers.source]}":  "unreadable",
		"order: {latest: value.n, identity: 'toJSON(headers.source)'}": "unreadable",
		"sinks: [{topic: out, key: '{k: key, from: headers.source}'}]": "rejected",
	} {
		f := drive(t, settings)
		f.send("a", numbered(1)...)
		f.send("b", numbered(1)...)
		f.wantOut()
		f.wantLetters(reason, reason)
		f.wantError("headers.source is missing")
	}
	f := drive(t, "steps: [{dedupe: {id: [value.a, 'value.b ?? null']}}]")
	f.send("a", `{"a":null,"b":null}`, `{"a":null}`, `{"a":1}`)
	f.wantTopic("out", `{"a":null,"b":null}`, `{"a":1}`)
}

const spelled, respelled = `{"n":1,"id":{"shop":"s","no":10}}`, `{ "id": {"no": 1e1, "shop": "\u0073"}, "n": 1.0 }`

func TestARespelledRepeatIsADuplicate(t *testing.T) {
	for _, settings := range []string{
		"order: {sequence: value.n}", "order: {sequence: value.n, identity: value}", "order: {sequence: value.n, identity: value.id}",
		"order: {latest: value.n}", "order: {latest: value.n, identity: [value.id.no]}", "order: {latest: partition}",
		"steps: [{dedupe: {id: value.id}}]", `steps: [{dedupe: {id: '"no-" + value.id.no'}}]`,
	} {
		f := drive(t, settings)
		f.send("a", spelled)
		f.must(f.driver.Restart())
		f.send("a", respelled)
		f.wantTopic("out", spelled)
		f.wantLetters()
	}
}

func TestAKeyHasOneSpelling(t *testing.T) {
	f := drive(t, "key: fromJSON(key), order: {sequence: value.n}, sinks: [{topic: out}, {topic: own, key: value.id}]")
	f.send(`{"shop":"s","id":1}`, `{"n":1,"id":7.0}`)
	f.send(`{"id":1.0,"shop":"s"}`, `{"n":2,"id":7}`)
	f.send(`{"id":"1","shop":"s"}`, `{"n":1,"id":"7.0"}`)
	var keys []string
	for _, r := range append(f.driver.Topic("out"), f.driver.Topic("own")...) {
		keys = append(keys, string(r.Key))
	}
	if got, want := strings.Join(keys, " "), `{"id":1,"shop":"s"} {"id":1,"shop":"s"} {"id":"1","shop":"s"} 7 7 7.0`; got != want {
		t.Fatalf("the keys are %s, want %s", got, want)
	}
}

func tied(position int, events []int) (values []string) {
	for _, n := range events {
		values = append(values, fmt.Sprintf(`{"at":%d,"n":%d}`, position, n))
	}
	return values
}

func (f fixture) wantReleased(released int) {
	f.Helper()
	if got := len(f.driver.Topic("out")); got != released {
		f.Fatalf("%d records came out, want %d", got, released)
	}
}

func TestEventsAtOnePositionComeOutOnce(t *testing.T) {
	f := drive(t, "order: {latest: value.at}")
	f.send("a", tied(1, span(1, 4300))...)
	f.must(f.driver.Restart())
	f.send("a", tied(1, span(1, 4300))...)
	f.wantReleased(4300)

	f.send("a", tied(1, span(4301, order.MostTies+1))...)
	f.send("a", tied(1, []int{1, order.MostTies})...)
	f.wantReleased(order.MostTies)
	f.wantLetters("late")
}

func TestANewPositionForgetsItsEvents(t *testing.T) {
	f := drive(t, "order: {latest: value.at, identity: value.n}")
	f.send("a", tied(1, span(1, 100))...)
	f.send("a", tied(2, span(1, 100))...)
	f.wantReleased(200)
}

// The lower halves of these two identities' hashes are the same.
func TestEventsAtOnePositionAreNotTakenForEachOther(t *testing.T) {
	f := drive(t, "order: {latest: value.at, identity: value.n}")
	f.send("a", tied(1, []int{50446, 129050})...)
	f.wantReleased(2)
}

func TestPositionsThatCannotBeComparedAreDeadLetters(t *testing.T) {
	for _, test := range [][3]string{
		{`"log.999999"`, `"log.1000000"`, "numbersIn(x)"},
		{`"2026-12-01T10:00:00Z"`, `1796122800`, "looks like seconds"},
		{`"1969-12-01T10:00:00Z"`, `7`, "no epoch time"},
		{`1796119200000`, `1796122800`, "seconds(x)"},
		{`[2,1]`, `[2]`, "different lengths"},
	} {
		f := drive(t, "order: {latest: value.at}")
		f.send("a", `{"at":`+test[0]+`}`)
		f.must(f.driver.Restart())
		f.send("a", `{"at":`+test[1]+`}`)
		f.wantReleased(1)
		f.wantLetters("unreadable")
		f.wantError(test[2])
	}
}

func TestTimeFunctionsKnowTheirUnits(t *testing.T) {
	f := drive(t, "order: {latest: millis(value.at)}")
	f.send("a", `{"at":"2016-12-31T23:59:60Z"}`, `{"at":"2026-01-31T10:30+01:00[GMT+01:00]"}`, `{"at":1769851800}`)
	f.wantReleased(2)
	f.wantLetters("unreadable")
	f.wantError("seconds(x)")
}
