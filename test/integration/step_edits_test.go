//go:build unix

package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestStepThatWouldTakeOverAnothersIdsIsRefused(t *testing.T) {
	s := newScene(t, "")
	edit := func(steps string) {
		s.stages = strings.Replace(relay, "    sinks:", "    steps: ["+steps+"]\n    sinks:", 1)
	}
	payment := func(value string) *kgo.Record { return kgo.KeyStringRecord("k", value) }
	s.create("in", 1)
	edit("{dedupe: {id: value.payment}}")
	s.send("in", payment(`{"payment":1,"message":9}`))
	in := s.start("a")
	s.awaitNoLag("seq", "in")
	in.stop()

	edit("{dedupe: {id: value.message}}, {dedupe: {id: value.payment}}")
	s.launch("a", "run").expectFailure("add `name: dedupe#1`")
	s.operate(1, "doctor").says("add `name: dedupe#1`")
	edit("{name: payments, dedupe: {id: value.payment}}")
	s.launch("a", "run").expectFailure("add `name: dedupe#1`")

	edit("{name: messages, dedupe: {id: value.message}}, {name: dedupe#1, dedupe: {id: value.payment}}")
	s.start("a")
	s.send("in", payment(`{"payment":1,"message":8}`), payment(`{"payment":2,"message":1}`))
	s.expect("out", payment(`{"payment":1,"message":9}`), payment(`{"payment":2,"message":1}`))
}
