//go:build unix

package integration

import (
	"strings"
	"testing"
)

func TestResetOverACallWithANewKeyNeedsForce(t *testing.T) {
	s := newScene(t, "")
	p := s.chargeAndShip("")
	s.send("in", ofKey("A", toNowhere))
	in := s.start("a")
	s.read("seq.dead-letters", 1)
	s.operate(0, "reset", "--clear-state", "--to", "start", "--dry-run")

	s.operate(0, "retry", "A", "--new-key", "ship", "--value", s.operatorFile("fixed.json", toHome))
	s.expect("out", receipt())
	s.expectEffects(p, "/charge "+toNowhere, "/ship "+toHome)
	in.stop()
	s.operate(1, "reset", "--clear-state", "--to", "start").says("retry --new-key", `step "ship" and key "A"`, "--force")
	s.operate(0, "reset", "--clear-state", "--to", "end")
}

func TestResetOverRecordsFromBeforeACallWasAddedNeedsForce(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 1)
	s.send("in", ofKey("A", toHome))
	in := s.start("a")
	s.read("out", 1)
	in.stop()
	s.stages = strings.Replace(startingAt("earliest"), "sinks:", "steps: [{name: notify, call: {url: 'http://127.0.0.1:1'}}]\n    sinks:", 1)
	s.operate(1, "reset", "--clear-state", "--to", "start").says("The step notify was added later", "--force")
	s.operate(0, "reset", "--clear-state", "--to", "end")
}
