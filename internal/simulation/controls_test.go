package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/simulation/model"
)

var runControls = flag.Bool("controls", false, "build and run the negative controls")

// control breaks one rule of the design, by replacing text in a copy of one source file.
type control struct {
	rule     string
	file     string
	old, new string
	breaks   model.Promise
}

var controls = []control{
	{
		rule: "the checkpoint decides where to resume", // here the group does: with no offset, a task starts over
		file: "txn/resume.go", breaks: model.Once,
		old: "at, known := s.checkpoint.Inputs[t.Topic]\n",
		new: "if p.Offset < 0 { delete(s.checkpoint.Inputs, t.Topic) }\nat, known := s.checkpoint.Inputs[t.Topic]\n",
	},
	{
		rule: "one way in", // a transactional id for each session fences nobody
		file: "txn/producer.go", breaks: model.Once,
		old: "p.wire.metrics = t.stage.metrics\n",
		new: "p.wire.metrics = t.stage.metrics\np.id += time.Now().Format(time.RFC3339Nano)\n",
	},
	{
		rule: "one way out", // abort, and go on with the work that was not committed
		file: "txn/producer.go", breaks: model.Accounted,
		old: "return 0, *failure\n",
		new: "p.failure.Store(nil)\nreturn last.Offset, p.client.EndTransaction(ctx, kgo.TryAbort)\n",
	},
	{
		rule: "commit only what was acknowledged",
		file: "txn/producer.go", breaks: model.Accounted,
		old: "return 0, *failure\n",
		new: "p.failure.Store(nil)\n",
	},
	{
		rule: "Pebble gets only committed changes",
		file: "txn/commit.go", breaks: model.Accounted,
		old: "if f.err != nil {\n\t\treturn f.err\n",
		new: "if f.err != nil {\nf.changes.Committed(f.last + 1)\nreturn f.err\n",
	},
	{
		rule: "a stray waits for its home's backlog", // beside the five rules, for the checks of order
		file: "txn/feed.go", breaks: model.InOrder,
		old: "g := &s.gate\n",
		new: "g := &s.gate\ng.open = math.MaxInt64\n",
	},
}

// TestControls shows that the simulator can fail. An engine that merely stops or hangs does not count: the
// model must find the damage in what was committed.
func TestControls(t *testing.T) {
	for _, c := range controls {
		t.Run(c.rule, func(t *testing.T) {
			overlay := c.overlay(t)
			if !*runControls {
				return // the text to replace is still there
			}
			t.Parallel()
			wanted := model.Finding{Promise: c.breaks}.String()
			result := runWorker(t, buildWorker(t, "-overlay", overlay), seedRange(1, 1000), wanted)
			_, finding, found := strings.Cut(result.report, wanted)
			if !found {
				t.Fatalf("%s\nwith the rule broken, no seed up to %s reported a %s (%v)", result.report, result.lastSeed, wanted, result.err)
			}
			finding, _, _ = strings.Cut(finding, "\n")
			t.Logf("seed %s: %s%s", result.lastSeed, wanted, finding)
		})
	}
}

// overlay returns the file that makes the go command build the broken copy in place of the original.
func (c control) overlay(t *testing.T) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join("..", "..", c.file))
	check(err)
	source, err := os.ReadFile(original)
	check(err)
	if n := strings.Count(string(source), c.old); n != 1 {
		t.Fatalf("%s has %q %d times, not once: make this control break its rule in the new code", c.file, c.old, n)
	}
	broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
	check(os.WriteFile(broken, []byte(strings.Replace(string(source), c.old, c.new, 1)), 0o600))
	encoded, err := json.Marshal(map[string]any{"Replace": map[string]string{original: broken}})
	check(err)
	check(os.WriteFile(overlay, encoded, 0o600))
	return overlay
}
