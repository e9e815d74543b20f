package cli

import (
	"slices"

	"github.com/eosproc/eosproc/internal/operate"
	"github.com/eosproc/eosproc/processor"
)

type advice struct {
	Command string `json:"command"`
	Does    string `json:"does"`
}

// adviser collects the commands that move a key on. Those that give something up come last.
type adviser struct {
	operate.Story
	spell         func(words ...string) string
	mends, losses []advice
}

func (f *keyFlags) advise(a *app, s operate.Story) []advice {
	v := adviser{Story: s, spell: func(words ...string) string { return f.commandLine(a, &s.Key, words...) }}
	orders := s.Orders(processor.Skip)
	switch {
	case s.Wait == processor.Gap && len(orders) > 0:
		v.giveUp("give up on " + orders[0].Subject() + ", if the producer cannot send it again")
	case s.Wait == processor.Retrying:
		v.mend("make the next attempt now")
		v.giveUp("dead-letter the record, and go on")
	}
	for _, l := range s.Letters {
		v.adviseOn(l, l.Parks && s.Wait == processor.Parked && len(orders) == 1)
	}
	return append(append([]advice{}, v.mends...), v.losses...)
}

func (v *adviser) mend(does string, flags ...string) {
	v.mends = append(v.mends, advice{v.spell(append([]string{"retry"}, flags...)...), does})
}

func (v *adviser) giveUp(does string, flags ...string) {
	v.losses = append(v.losses, advice{v.spell(append([]string{"skip"}, flags...)...), does})
}

// adviseOn names the letter by its id, unless it alone parks the key.
func (v *adviser) adviseOn(l operate.Letter, alone bool) {
	var id []string
	if !alone {
		id = []string{"--id", l.ID.String()}
	}
	corrected := slices.Concat(id, []string{"--value", "fixed.json"})
	switch resent := v.conflictWith(l); {
	case l.Reason == processor.Conflict, l.Reason == processor.Late:
		v.mend("if it is an event of its own, give it a number that is still free", corrected...)
	case l.Reason == processor.Unreadable:
		v.mend("try a corrected value", corrected...)
	case resent != nil:
		v.mend("try a corrected value, such as that of "+resent.ID.String()+", which has the same number", corrected...)
	default:
		v.mend("try again, once the cause is fixed", id...)
		v.mend("try a corrected value instead", corrected...)
	}
	v.giveUp("go on without it", id...)
}

// conflictWith returns the conflict that may be the producer's own correction of l, or nil.
func (v *adviser) conflictWith(l operate.Letter) *operate.Letter {
	for i, other := range v.Letters {
		if n := other.Record.Number; other.Reason == processor.Conflict && n != nil && l.Record.Number != nil && *n == *l.Record.Number {
			return &v.Letters[i]
		}
	}
	return nil
}
