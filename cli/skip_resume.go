package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/operate"
)

// unfinishedSkip makes it safe to run `skip --all` again after it was interrupted, or ended with commands still queued.
//
// A key that the first run has moved on may already wait at its next gap or dead letter, which the operator has never
// seen. So each run notes in a file how young its youngest wait is, and removes the file once it has all its results.
// A run that finds the file leaves the younger waits alone. `retry --all` needs none of this, because a retry gives nothing up.
type unfinishedSkip struct {
	notes io.Writer
	// path is empty if this user has no folder for such files.
	path string
}

// resumeSkip narrows r to the waits of an earlier run of it that did not finish, if there was one.
func resumeSkip(a *app, stage *operate.Stage, r *operate.Request) *unfinishedSkip {
	u := &unfinishedSkip{notes: a.stderr}
	digest := sha256.Sum256(fmt.Append(nil, stage.Identity(), " ", r.Reason))
	u.path, _ = access.UserFile(fmt.Sprintf("skip-%x", digest[:8]))
	noted, _ := os.ReadFile(u.path)
	if until, err := time.Parse(time.RFC3339Nano, string(noted)); err == nil && (r.Until.IsZero() || until.Before(r.Until)) {
		r.Until = until
		printLine(u.notes, "note: an earlier run of this command did not see all its results, so this one takes only the waits that began before %s; "+
			"to give up the later ones too, run it once more", noted)
	}
	return u
}

// begin is called before the first command is sent.
func (u *unfinishedSkip) begin(p *operate.Plan) {
	if _, err := os.Stat(u.path); p.Count == 0 || err == nil {
		return
	}
	until := p.Newest.Add(time.Millisecond)
	err := cmp.Or(os.MkdirAll(filepath.Dir(u.path), 0o700), os.WriteFile(u.path, []byte(exactly(until)), 0o600))
	if err != nil {
		printLine(u.notes, "note: if this is interrupted, run it again with --until %s", exactly(until))
	} else if p.Count > shownResults {
		printLine(u.notes, "note: if this is interrupted, run it again; on another machine or as another user, add --until %s", exactly(until))
	}
}

func (u *unfinishedSkip) finish() { _ = os.Remove(u.path) }
