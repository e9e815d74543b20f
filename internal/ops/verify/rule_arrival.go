package verify

import (
	"github.com/eosproc/eosproc/internal/expression"
)

// arrivalRule is that of a stage with no `order`: every record has a turn, as it comes.
type arrivalRule struct{}

func (arrivalRule) traits() ruleTraits                           { return ruleTraits{} }
func (arrivalRule) read(*input, *expression.Scope) (bool, error) { return false, nil }
func (arrivalRule) ifForgotten(*keyReplay) difference            { return noDifference }

// turns makes a chain of each lane.
func (arrivalRule) turns(k *keyReplay) (turns []turn) {
	why, chain := k.unknownPast(), int64(0)
	if why == "" && !oneLane(k.records) {
		why = whyInterleaved
	}
	for lane := range runs(k.records, (*input).sameLane) {
		for _, in := range lane {
			t := turn{input: in, chain: chain, rank: int64(len(turns))}
			if why != "" {
				t.weaken(unplaced, why)
			}
			turns = append(turns, t)
		}
		chain++
	}
	return turns
}
