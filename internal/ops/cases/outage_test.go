package cases

import "testing"

func TestAnOutageChangesNothingForAStageThatReadsDeadLetters(t *testing.T) {
	const stages = `
name: t
kafka: {brokers: "localhost:9092"}
stages:
  - name: check
    source: {topic: in}
    steps: [require: value.ok]
    dead_letter: {topic: failed, then: continue}
    sinks: [topic: out]
  - name: alert
    source: {topic: failed}
    steps: [dedupe: {id: key, for: 1m}]
    sinks: [topic: alerts]
`
	const send = "send: {key: a, value: {ok: false}}"
	got := reportOn(t, stages, oneCase("stop: check", send, "advance: 30s", send, "advance: 5m", send, "start: check",
		"expect: {outputs: {alerts: [key: a, key: a]}, dead_letters: [key: a, key: a, key: a]}"))
	if got != "ok" {
		t.Error(got)
	}
}
