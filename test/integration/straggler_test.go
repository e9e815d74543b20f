//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestHandlerThatIgnoresItsContextNeverRunsTwiceAtOnce(t *testing.T) {
	s := newServiceScene(t, "")
	s.send("in", event("stuck", 1), event("before", 1))
	in := s.start("a")
	s.expect("out", event("before", 1))

	// A task starts again when a topic's limit changes.
	_, err := s.admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("500000")}}, s.full("out"))
	s.must(err)
	in.awaitTasks(2)
	s.send("in", event("after", 1))
	s.expect("out", event("before", 1), event("after", 1))
	if runs := strings.Count(in.Log(), "stuck until"); runs != 1 {
		t.Errorf("the handler runs %d times at once", runs)
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "a", "unstuck"), nil, 0o600))
	s.expect("out", event("before", 1), event("after", 1), event("stuck", 1))
}
