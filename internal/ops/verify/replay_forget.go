package verify

import "slices"

const causeNotForgotten = "by the timestamps it came before `forget_after` had passed, so its key was forgotten too early"

// allowForForgetting decides whether the key may have been forgotten before one of its records. The top of
// input_timing.go says how far the timestamps are trusted.
func (k *keyReplay) allowForForgetting() {
	after := k.rules.Order.ForgetAfter
	if after == 0 || k.unseen != "" {
		k.mayBeForgotten = after > 0
		return
	}
	finishing := slices.DeleteFunc(slices.Clone(k.records), func(in *input) bool { return !k.mayFinish(in) })
	if len(finishing) == 0 {
		return
	}
	first := slices.MinFunc(finishing, byArrival)
	switch within, certainly := cameWithin(first, slices.MaxFunc(k.records, byArrival), after); {
	case !k.mayBeOver(first, after):
	case !within:
		k.mayBeForgotten = true
	case certainly && !slices.ContainsFunc(k.records, func(in *input) bool { return !in.certain }):
		k.dropCause = causeNotForgotten
	case k.steps.remembers || k.rule.ifForgotten(k) == otherTurns:
		k.dropsAssume = whyTimestamps
		// In a single lane, the records up to the first that may finish the key met it before it could be forgotten.
		firstLife := oneLane(k.records)
		for _, in := range k.records {
			in.mayBeginAnew, firstLife = !firstLife, firstLife && in != finishing[0]
		}
	case k.rule.ifForgotten(k) == moreTurns:
		k.dropsAssume = whyTimestamps
	}
}

// mayFinish reports that last_when may have held for a record. It can be evaluated here only if it gives the
// same result before the steps as after them.
func (k *keyReplay) mayFinish(in *input) bool {
	lastWhen := k.rules.Order.LastWhen
	if lastWhen == nil || lastWhen.Reads().State.Any() || readsReply(lastWhen) || k.steps.changesValue {
		return true
	}
	k.scope.Reset(&in.Record)
	k.scope.Key = in.key
	last, err := lastWhen.Bool(&k.scope)
	return last || err != nil
}
