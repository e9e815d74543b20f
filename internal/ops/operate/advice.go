package operate

import (
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/processor/core"
)

// Invocation is what a command line needs to reach one stage.
type Invocation struct {
	Program string
	File    string // the topology's
	Stage   string // empty if it need not be named
}

// Line spells a command for a POSIX shell. key may be nil.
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

type adviser struct {
	*Story
	cli           Invocation
	mends, losses []Advice
}

// Advise returns the commands that move the key on. Those that give something up come last.
func (s *Story) Advise(cli Invocation) []Advice {
	v := adviser{Story: s, cli: cli}
	orders := s.Orders(core.Skip)
	switch {
	case s.Wait == core.Gap && len(orders) > 0:
		v.giveUp("go on without " + orders[0].Subject() + ", if the producer cannot resend")
	case s.Wait == core.Retrying:
		v.mend("make the next attempt now")
		v.giveUp("give the record up as a dead letter, and go on")
	}
	for _, l := range s.Letters {
		v.adviseOn(l, l.Parks && s.Wait == core.Parked && len(orders) == 1)
	}
	return append(append([]Advice{}, v.mends...), v.losses...)
}

func (v *adviser) mend(does string, flags ...string) {
	v.mends = append(v.mends, Advice{v.cli.Line(&v.Key, append([]string{"retry"}, flags...)...), does})
}

func (v *adviser) giveUp(does string, flags ...string) {
	v.losses = append(v.losses, Advice{v.cli.Line(&v.Key, append([]string{"skip"}, flags...)...), does})
}

// adviseOn names the letter by its id, unless it alone parks the key.
func (v *adviser) adviseOn(l Letter, alone bool) {
	var id []string
	if !alone {
		id = []string{"--id", l.ID.String()}
	}
	corrected := slices.Concat(id, []string{"--value", "fixed.json"})
	switch resent := v.conflictWith(l); {
	case v.Position != "" && l.Reason == core.Late:
		v.mend("try again, after doing what the error says", id...)
	case v.Position != "" && l.Reason == core.Unreadable:
		v.mend("try again, after correcting order.latest in the topology", id...)
		v.mend("try a corrected value instead", corrected...)
	case l.Reason == core.Conflict, l.Reason == core.Late:
		v.mend("if this is a separate event, give it an unused sequence number", corrected...)
	case l.Reason == core.Unreadable:
		v.mend("try a corrected value", corrected...)
	case resent != nil:
		v.mend("try a corrected value, such as that of dead letter "+resent.ID.String()+", which has the same sequence number", corrected...)
	default:
		v.mend("try again, once the cause is fixed", id...)
		v.mend("try a corrected value instead", corrected...)
	}
	v.giveUp("go on without this record", id...)
}

// conflictWith returns the conflict that may be the producer's own correction of l, or nil.
func (v *adviser) conflictWith(l Letter) *Letter {
	for i, other := range v.Letters {
		if n := other.Record.Number; other.Reason == core.Conflict && n != nil && l.Record.Number != nil && *n == *l.Record.Number {
			return &v.Letters[i]
		}
	}
	return nil
}
