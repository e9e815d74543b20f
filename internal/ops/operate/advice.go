package operate

import (
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/processor/stored"
)

// Invocation is what a command line needs to name one stage.
type Invocation struct {
	Program string
	// File is the topology file.
	File string
	// Stage is empty if the stage need not be named.
	Stage string
}

// Line writes a command as it would be typed into a POSIX shell. The key may be nil.
func (in Invocation) Line(key *Key, words ...string) string {
	words = slices.Concat([]string{in.Program}, words)
	if in.File != "topology.yaml" {
		words = append(words, "-f", in.File)
	}
	if in.Stage != "" {
		words = append(words, "--stage", in.Stage)
	}
	if key != nil {
		if strings.HasPrefix(string(*key), "-") {
			words = append(words, "--")
		}
		words = append(words, key.String())
	}
	return printable.ShellLine(words...)
}

// Advice is a command that moves a key on.
type Advice struct {
	Command string `json:"command"`
	Does    string `json:"does"`
}

// adviser collects the advice for one key. Retries can lose nothing, so they come before the skips.
type adviser struct {
	*KeyStatus
	cli            Invocation
	retries, skips []Advice
}

// advise returns the commands that move the key on.
func (s *KeyStatus) advise(cli Invocation) []Advice {
	v := adviser{KeyStatus: s, cli: cli}
	ending := s.commands(stored.Skip)
	switch {
	case s.Wait == stored.Gap && len(ending) > 0:
		v.skip("go on without " + ending[0].Subject() + ", if the producer cannot resend")
	case s.Wait == stored.Retrying:
		v.retry("make the next attempt now")
		v.skip("give the record up as a dead letter, and go on")
	}
	for _, l := range s.Letters {
		v.adviseOn(l, l.Parks && s.Wait == stored.Parked && len(ending) == 1)
	}
	return append(append([]Advice{}, v.retries...), v.skips...)
}

func (v *adviser) retry(does string, flags ...string) {
	v.retries = append(v.retries, Advice{v.cli.Line(&v.Key, append([]string{"retry"}, flags...)...), does})
}

func (v *adviser) skip(does string, flags ...string) {
	v.skips = append(v.skips, Advice{v.cli.Line(&v.Key, append([]string{"skip"}, flags...)...), does})
}

// adviseOn names the letter by its id, unless it alone parks the key.
func (v *adviser) adviseOn(l Letter, alone bool) {
	var id []string
	if !alone {
		id = []string{"--id", l.ID.String()}
	}
	corrected := slices.Concat(id, []string{"--value", "fixed.json"})
	switch resent := v.conflictWith(l); {
	case v.Position != "" && l.Reason == stored.Late:
		v.retry("try again, after doing what the error says", id...)
	case v.Position != "" && l.Reason == stored.Unreadable:
		v.retry("try again, after correcting order.latest in the topology", id...)
		v.retry("try a corrected value instead", corrected...)
	case l.Reason == stored.Conflict, l.Reason == stored.Late:
		v.retry("if this is a separate event, give it an unused sequence number", corrected...)
	case l.Reason == stored.Unreadable:
		v.retry("try a corrected value", corrected...)
	case resent != nil:
		v.retry("try a corrected value, such as that of dead letter "+resent.ID.String()+", which has the same sequence number", corrected...)
	default:
		v.retry("try again, once the cause is fixed", id...)
		v.retry("try a corrected value instead", corrected...)
	}
	v.skip("go on without this record", id...)
}

// conflictWith returns the conflict that may be the producer's own correction of l, or nil.
func (v *adviser) conflictWith(l Letter) *Letter {
	for i, other := range v.Letters {
		if n := other.Record.Number; other.Reason == stored.Conflict && n != nil && l.Record.Number != nil && *n == *l.Record.Number {
			return &v.Letters[i]
		}
	}
	return nil
}
