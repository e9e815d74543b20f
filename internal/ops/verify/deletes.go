package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

const (
	whyResentDelete = "the key's tombstones and repeats decide each other's fate, in an order that is not on record"
	causeRevived    = "it came again after a tombstone, so its key must end as it does in the source"
)

func (a *audit) takesTombstones() bool {
	return a.rules.Tombstones == core.PassTombstones || a.rules.Tombstones == core.ProcessTombstones
}

// deletesAreTangled reports that a key's tombstones leave its turns uncertain. Under the latest rule,
// followLane decides them for a key with one lane, a known past and no dead letters.
func (a *audit) deletesAreTangled(records []*input) bool {
	all := slices.Concat(records, a.key.late)
	var tombstones int
	var repeats, irregular bool
	seen := map[string]bool{}
	if !slices.ContainsFunc(all, func(in *input) bool { return in.bare }) {
		return false
	}
	for _, in := range all {
		irregular = irregular || in.last != nil || !in.sameLane(all[0])
		if place := fmt.Sprint(in.number, " ", string(in.position)); in.bare {
			tombstones++
		} else {
			repeats, seen[place] = repeats || seen[place], true
		}
	}
	switch order := &a.rules.Order; {
	case order.Sequence != nil:
		return repeats && (tombstones > 1 || a.unknownPast() != "")
	case order.Latest != nil:
		return (repeats || tombstones > 1) && irregular
	}
	return false
}

// laneDeletes follows the tombstones of one lane under the latest rule.
type laneDeletes struct {
	standing bool // nothing was released since the last tombstone
	revivals int  // repeats of the events that it deleted, which are released again
}

// repeats reports whether a record that is not stale is dropped as a duplicate. seen counts the events at
// the key's position, and sameEvent says that the record is one of them.
func (d *laneDeletes) repeats(t *turn, sameEvent bool, seen int, mode core.Tombstones) bool {
	switch {
	case t.bare && d.standing && mode == core.ProcessTombstones:
		return true
	case t.bare:
		*d = laneDeletes{standing: seen > 0, revivals: seen}
	case !sameEvent:
		*d = laneDeletes{}
	case d.revivals == 0:
		return true
	default:
		d.standing, d.revivals, t.cause = false, d.revivals-1, causeRevived
	}
	return false
}

// rowKeys leads from a partition's Kafka keys to the stage's keys, where one does not imply the other.
type rowKeys map[rowKey][]byte

type rowKey struct {
	partition int32
	kafkaKey  string
}

// followRowKey notes a record's key, and gives a tombstone the Kafka key that implies its row's.
func (a *audit) followRowKey(r *record.Record, rows rowKeys) {
	rules := a.rules
	if !rules.Key.Reads().Value.Any() || !a.takesTombstones() {
		return
	}
	at := rowKey{r.Partition, string(r.Key)}
	if r.Value == nil {
		if key, known := rows[at]; known {
			r.Key = key
		}
		return
	}
	keyOf := func(value []byte) []byte {
		with := *r
		with.Value = value
		a.scope.Reset(&with)
		key, _ := rules.KeyOf(&a.scope)
		return key
	}
	switch key := keyOf(r.Value); {
	case key == nil || r.Key == nil:
	case bytes.Equal(key, keyOf(nil)):
		delete(rows, at)
	default:
		rows[at] = bytes.Clone(key)
	}
}
