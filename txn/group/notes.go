package group

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/txn/link"
)

const (
	// NoteInterval is the longest time between two writings of a note that still holds.
	NoteInterval = 30 * time.Second
	// noteLife allows for a writing that fails, and for clocks that differ.
	noteLife    = 3 * NoteInterval
	noteTimeout = 5 * time.Second
)

// Notes are what instances and commands tell each other about a stage that has stopped. Such a stage has left its
// group, and its process may have exited, so nobody could be asked. No guarantee rests on them.
//
// Each is the metadata of an offset in a second group, which has no members. So a note replaces the one before it,
// and Kafka deletes it in time. In the journal, a process that fails at every start would write records for ever.
type Notes struct {
	Stop  Stop
	Pause Pause
}

// Stop says why the stage, or one of its tasks, last stopped. The zero Stop says that nothing has.
type Stop struct {
	trouble.Trouble
	Host    string    `json:"host"`
	Written time.Time `json:"written"`
}

// Holds reports that some instance has said so lately.
func (s Stop) Holds() bool { return time.Since(s.Written) < noteLife }

// Pause asks every instance to stay out of the stage's group, so that `eosproc reset` can run.
type Pause struct {
	Written time.Time `json:"written"`
}

// Holds is false once the command has ended, or a while after it was killed.
func (p Pause) Holds() bool { return time.Since(p.Written) < noteLife }

func notesGroup(stage *link.Stage) string { return stage.Rules.ID + ".notes" }

// ReadNotes leaves out a note that it cannot make sense of.
func ReadNotes(ctx context.Context, stage *link.Stage) (n Notes, err error) {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	committed, err := Offsets(ctx, stage.Admin, notesGroup(stage))
	_ = json.Unmarshal([]byte(committed[stage.Rules.Journal()][0].Metadata), &n.Stop)
	_ = json.Unmarshal([]byte(committed[stage.Rules.Inbox()][0].Metadata), &n.Pause)
	return n, err
}

// Write replaces the stage's note of a stop. Anyone who may describe the group can read it, so it has no Detail.
func (s Stop) Write(ctx context.Context, stage *link.Stage) error {
	const mostBytes = 2000 // Brokers take 4,096 bytes of metadata by default.
	s.Summary, s.Detail = strings.ToValidUTF8(s.Summary[:min(len(s.Summary), mostBytes)], ""), ""
	return writeNote(ctx, stage, stage.Rules.Journal(), s)
}

// Write replaces the stage's note of a pause.
func (p Pause) Write(ctx context.Context, stage *link.Stage) error {
	return writeNote(ctx, stage, stage.Rules.Inbox(), p)
}

// writeNote commits the offset -1, which tools that show lag take for none.
func writeNote(ctx context.Context, stage *link.Stage, topic string, note any) error {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	text, _ := json.Marshal(note) // No field has a type that can fail to encode.
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: -1, LeaderEpoch: -1, Metadata: string(text)})
	committed, err := stage.Admin.CommitOffsets(ctx, notesGroup(stage), offsets)
	return cmp.Or(err, committed.Error())
}
