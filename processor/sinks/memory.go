package sinks

import (
	"fmt"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

// Memory bounds the outputs of one turn, which must all be in memory at once. The zero Memory bounds nothing.
type Memory struct {
	// Usable is the limit, and Setting the topology's `memory`, which it follows from.
	Usable, Setting int
}

func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// count fails a turn as soon as its outputs pass the limit. The error expects the sinks that are left to be alike.
func (w *Writer) count(tx *turn.Tx, value []byte) error {
	if sameBytes(value, tx.Value()) {
		return nil
	}
	if tx.OutputBytes += len(value); tx.OutputBytes <= w.Memory.Usable || w.Memory.Usable == 0 {
		return nil
	}
	const mib = 1 << 20
	needs := tx.OutputBytes + max(len(w.Sinks)-len(tx.Outputs)-1, 0)*len(value)
	return turn.DeadLetter(stored.TooLarge, fmt.Errorf("the record's outputs take about %d MiB together, and `memory: %dMiB` allows %d MiB: set `memory: %dMiB` or more, and retry",
		needs/mib, w.Memory.Setting/mib, w.Memory.Usable/mib, (w.Memory.Setting+2*needs-w.Memory.Usable)/mib))
}
