package bench

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/topology"
)

var testSite = Site{Brokers: []string{"127.0.0.1:1"}, Name: "run", Input: "load", Load: Base}

func TestAStageIsMovedAwayFromAllOfItsTopics(t *testing.T) {
	source := "\ufeff" + strings.ReplaceAll(`name: shop
kafka: {brokers: "prod:9092", create_topics: false, tls: {ca_file: ca.pem, key_file: "${NO_KEY:-/etc/key.pem}", cert_file: "${NO_CERT:-cert.pem}"}}
x-sink: &sink {topic: "${NO_TOPIC:-prod-out}", partitions: 50}
x-common: &common
  dead_letter: {topic: prod-letters}
stages:
  - {name: first, source: {topic: prod-a}, sinks: [*sink]}
  - <<: *common
    name: second
    source: {topics: [prod-b, prod-c], start: {group: prod-group}}
    order: {latest: value.createTime, stale_topic: prod-stale}
    state: {balance: 0.00}
    steps: [{require: "true", else: {topic: prod-declined}}]
    sinks: [*sink, {<<: *sink, when: "false"}]
`, "\n", "\r\n")
	folder := t.TempDir()
	stage := Eosproc{Topology: []byte(source), File: filepath.Join(folder, "t.yaml"), Stage: "second", OwnCluster: true}
	text, job, err := stage.isolate(testSite)
	if err != nil {
		t.Fatal(err)
	}
	moved, err := topology.Parse("moved", text, topology.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	got := []string{job.Group, job.DeadLetters}
	for _, s := range moved.Stages {
		got = append(append(got, s.Sources...), s.Start.Group)
		for _, sink := range s.Rules.AllSinks() {
			got = append(got, fmt.Sprint(sink.Topic, "/", sink.Partitions))
		}
	}
	want := []string{"run.second", "run-prod-letters", "load", "", "run-prod-out/0", "run-prod-out/0", "run-prod-declined/0", "run-prod-stale/0"}
	if !slices.Equal(got, want) {
		t.Errorf("the stage names %q, want %q", got, want)
	}
	for _, kept := range []string{"prod:9092", "0.00", filepath.Join(folder, "ca.pem"), filepath.Join(folder, "${NO_CERT:-cert.pem}"), `"${NO_KEY:-/etc/key.pem}"`} {
		if !strings.Contains(string(text), kept) {
			t.Errorf("%s is missing from:\n%s", kept, text)
		}
	}
}

func stageWith(settings string) Eosproc {
	return Eosproc{File: "t.yaml", Topology: fmt.Appendf(nil,
		"name: n\nkafka: {brokers: 'b:1'}\nstages: [{name: s, source: {topic: in, start: latest}, %s}]", settings)}
}

func TestCallsNeedPermission(t *testing.T) {
	stage := stageWith(`steps: [{<<: {call: {url: "http://127.0.0.1:1/"}}}]`)
	if err := stage.Check(); !errors.Is(err, ErrCalls) {
		t.Errorf("got %v, want %v", err, ErrCalls)
	}
	stage.AllowCalls = true
	if err := stage.Check(); err != nil {
		t.Error(err)
	}
}

func TestWhatASinkPromises(t *testing.T) {
	const sequenced = "order: {sequence: value.sequenceNo}, "
	for settings, want := range map[string]string{
		sequenced + "sinks: [{topic: a}]":                                    "none lost, none twice, in order, unchanged",
		sequenced + "sinks: [{topic: b, value: key}, {topic: a}]":            "none lost, none twice, in order, unchanged",
		sequenced + "sinks: [{topic: a, when: 'true'}]":                      "none twice, in order, unchanged",
		sequenced + "steps: [{filter: 'true'}], sinks: [{topic: a}]":         "none twice, in order, unchanged",
		sequenced + "steps: [{map: {x: '1'}}], sinks: [{topic: a}]":          "none lost, none twice, in order",
		sequenced + "steps: [{map: {sequenceNo: '1'}}], sinks: [{topic: a}]": "not checked",
		sequenced + "sinks: [{topic: a}, {topic: a, when: 'true'}]":          "not checked",
		sequenced + "sinks: [{topic: a, key: value.eventType}]":              "not checked",
		sequenced + "key: value.data.merchantId, sinks: [{topic: a}]":        "not checked",
		"sinks: [{topic: a}]": "not checked",
	} {
		_, job, err := stageWith(settings).isolate(testSite)
		if err != nil {
			t.Fatal(err)
		}
		if got := job.Sinks[0]; got.Topic != "run-a" || got.promise() != want {
			t.Errorf("%s: %s promises %q, want %q", settings, got.Topic, got.promise(), want)
		}
	}
}
