package verify

import (
	"bytes"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

// Format 1 took a key as its record spelled it, so it kept {"a":1,"b":2} apart from {"b":2,"a":1}, and wrote
// its outputs under that spelling. The audit groups records by today's key.

const (
	whySplit    = "its key was taken for two"
	whySpelling = "its key has another spelling since the upgrade, and it is not known which release read it"
)

// writtenKey returns the key under which the stage most likely wrote a record's outputs.
func (a *audit) writtenKey(in *input) []byte {
	if !in.format1 || a.rules.Key == nil || in.Value == nil && a.rules.Key.Reads().Value.Any() {
		return in.key
	}
	var scope expression.Scope
	scope.Reset(&in.Record)
	if spelled, err := a.rules.Key.Text(&scope); err == nil && len(spelled) > 0 {
		return spelled
	}
	return in.key
}

func (a *audit) possibleKeys(in *input) [][]byte {
	if written := a.writtenKey(in); !bytes.Equal(written, in.key) {
		return [][]byte{in.key, written}
	}
	return [][]byte{in.key}
}

// checkSpellings finds a key that format 1 took for two.
func (a *audit) checkSpellings(records []*input) {
	var first *input
	var firstSpelling []byte
	for _, in := range records {
		if !in.format1 {
			continue
		}
		spelling := a.writtenKey(in)
		if a.history.upgraded && !bytes.Equal(spelling, in.key) {
			a.key.assumes, a.key.dropsAssume = whySpelling, whySpelling
		}
		if first == nil {
			first, firstSpelling = in, spelling
		} else if !bytes.Equal(spelling, firstSpelling) && (!a.history.upgraded || a.storedTwice(in)) {
			a.key.assumes, a.key.dropsAssume = whySplit, whySplit
			a.flag(Discrepancy{Kind: Split, Key: shown(in.key), Inputs: []core.Origin{first.origin(), in.origin()},
				Detail: fmt.Sprintf("one key was taken for two, each with its own order and state, because it is spelled %s and %s",
					*shown(firstSpelling), *shown(spelling))})
			return
		}
	}
}

func (a *audit) storedTwice(in *input) bool {
	var scope expression.Scope
	scope.Reset(&in.Record)
	name, err := a.rules.Key.Name(&scope)
	return err == nil && a.spellings != nil && len(a.spellings.Keys(name, a.rules.Key.GivesText(&scope))) > 1
}
