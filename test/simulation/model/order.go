package model

import "slices"

// checkOutputs follows each key through the sinks.
func (c *checker) checkOutputs() {
	all, even := byKey(c.All), byKey(c.Even)
	for key, inputs := range c.byKey {
		c.checkState(all[key])
		c.checkOrder(all[key])
		for _, out := range all[key] {
			c.checkNoneOvertaken(c.Inputs[out.Input], inputs)
		}
		want := slices.DeleteFunc(slices.Clone(all[key]), func(out Output) bool { return c.Inputs[out.Input].Amount%2 != 0 })
		if !slices.EqualFunc(want, even[key], func(a, b Output) bool { return a.Input == b.Input }) {
			c.broken(Once, "the sinks disagree about the key %s: one has %v, so the other needs %v, but has %v", key, all[key], want, even[key])
		}
	}
}

func byKey(outputs []Output) map[string][]Output {
	grouped := map[string][]Output{}
	for _, out := range outputs {
		grouped[out.Key] = append(grouped[out.Key], out)
	}
	return grouped
}

// checkState proves that the state changed once with each output, and at no other time.
func (c *checker) checkState(outputs []Output) {
	var count, sum int64
	for _, out := range outputs {
		in := c.Inputs[out.Input]
		if out.Key != in.Key || out.Partition != outputs[0].Partition {
			c.broken(InOrder, "%v was written under the key %s to partition %d, away from its key's other outputs", in, out.Key, out.Partition)
		}
		if count, sum = count+1, sum+in.Amount; out.Count != count || out.Sum != sum {
			c.broken(Once, "after %v the state has count %d and sum %d, but the outputs make it %d and %d", in, out.Count, out.Sum, count, sum)
			return
		}
	}
}

// precedes reports whether the order rule puts a before b.
func (c *checker) precedes(a, b Input) bool {
	if c.Rule == Arrival {
		return a.ID < b.ID && (a.Partition == b.Partition || a.Hashed && b.Hashed)
	}
	return a.Number < b.Number
}

func (c *checker) checkOrder(outputs []Output) {
	for i, out := range outputs {
		in := c.Inputs[out.Input]
		// The key went on without it, and then an operator asked for it after all.
		if c.Continue && c.Rule != Latest && c.fates[in.ID].retried > 0 {
			continue
		}
		for _, earlier := range outputs[:i] {
			if c.precedes(in, c.Inputs[earlier.Input]) {
				c.broken(InOrder, "%v was released after %v", in, c.Inputs[earlier.Input])
			}
		}
	}
}

// checkNoneOvertaken looks for a record that should have held back one that was released.
func (c *checker) checkNoneOvertaken(released Input, inputs []Input) {
	numbers := map[int64]bool{}
	for _, in := range inputs {
		f := &c.fates[in.ID]
		if !c.precedes(in, released) {
			continue
		}
		if f.hadTurn() || in.Conduct == Filtered {
			numbers[in.Number] = true
		}
		if !c.Continue && slices.ContainsFunc(f.letters, func(l Letter) bool { return l.failedInSteps() && !c.closed[l.ID] }) {
			c.broken(InOrder, "%v was released while %v parks its key", released, in)
		}
	}
	if c.Rule == Sequence && !c.maySkip(released.Key) && int64(len(numbers)) != released.Number-1 {
		c.broken(InOrder, "%v was released when only the numbers %v had had their turn", released, numbers)
	}
}
