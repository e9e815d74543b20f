package core

import (
	"bytes"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

// A stage whose key is in the value has only the Kafka key to find a tombstone's key by. Mostly that is
// the key itself, or a JSON object with the same fields, and impliedKey finds it. Where a record shows
// otherwise, the task that reads it keeps an alias from its Kafka key to its key. So only topics with
// unrelated Kafka keys cost any state.

// aliasing is what a task has seen of its records' Kafka keys. The values are stored.
type aliasing byte

const (
	aliasingUnknown aliasing = iota // it has not been read from the store
	noAliases
	lastImplied // there are aliases, but the last record needed none
	lastAliased
)

// deletedAliasLife is how long a repeat of a tombstone still finds its key. A later one is a dead letter. The
// alias of a row that exists never expires, not even with its key's state: its tombstone may come at any time.
const deletedAliasLife = 7 * 24 * time.Hour

// The first byte of an alias, which the key follows. These are stored.
const (
	aliasLive      = 1 + iota
	aliasDeleted   // a tombstone used it, so the Kafka key is free for another key; the time precedes the key
	aliasAmbiguous // the Kafka key came with several keys
)

// keysTombstonesByKafkaKey reports that the stage takes tombstones, and cannot evaluate its key for them.
func (r *Rules) keysTombstonesByKafkaKey() bool {
	return r.Tombstones.admits() && r.Key != nil && r.Key.UsesValue()
}

// impliedKey returns the stage's key that a record's Kafka key stands for, if nothing else is known.
func (r *Rules) impliedKey(of *record.Record) []byte {
	if !bytes.HasPrefix(of.Key, []byte("{")) {
		return of.Key
	}
	keyAsValue := *of
	keyAsValue.Value = of.Key
	var scope expression.Scope
	scope.Reset(&keyAsValue)
	if key, err := r.KeyOf(&scope); err == nil {
		return key
	}
	return of.Key
}

// NeedsAlias reports that the stage takes tombstones, and that one with the Kafka key of this record would
// find its key in neither spelling.
func (r *Rules) NeedsAlias(of *record.Record, key, name []byte) bool {
	return r.keysTombstonesByKafkaKey() && of.Key != nil && of.Value != nil && !bytes.Equal(of.Key, key) && !bytes.Equal(r.impliedKey(of), name)
}

// followAlias returns the key of a tombstone, given the one that its Kafka key implies. For any other
// record it notes the key, and returns it.
func (p *Processor) followAlias(r *record.Record, key []byte) ([]byte, error) {
	if p.aliasing == aliasingUnknown {
		p.aliasing = noAliases
		if stored := p.store.Get([]byte{spaceAlias}); len(stored) == 1 {
			p.aliasing = aliasing(stored[0])
		} else if s := p.rules.spellings; s != nil && s.UnrelatedKafkaKeys {
			p.aliasing = lastAliased
		}
	}
	if r.Key == nil || len(r.Key) > MaxKeyBytes {
		return key, nil
	}
	p.entry = entryOf(p.entry[:0], spaceAlias, r.Key)
	var alias []byte
	if p.aliasing != noAliases {
		alias = p.store.Get(p.entry)
	}
	if r.Value != nil {
		p.noteAlias(r, key, alias)
		return key, nil
	}
	const cure = "Make the stage's key from the Kafka key, or skip this and delete the row yourself"
	switch {
	case len(alias) == 0 && p.aliasing == lastAliased:
		return nil, fmt.Errorf("the tombstone has no value to find the key %s in, this topic's Kafka keys are not the stage's, "+
			"and the stage has seen no record with this one. %s", p.rules.Key.Source(), cure)
	case len(alias) == 0:
		return key, nil
	case alias[0] == aliasAmbiguous:
		return nil, fmt.Errorf("the tombstone has no value to find the key %s in, and its Kafka key came with more than one. %s", p.rules.Key.Source(), cure)
	}
	key = alias[1:]
	if _, deletedKey, ok := splitDeletedAlias(alias); ok {
		key = deletedKey
	}
	key = bytes.Clone(key)
	p.setAlias(aliasDeleted, append(appendOrdered(nil, p.now), key...))
	p.addToIndex(spaceDeletedAlias, p.now, r.Key)
	return key, nil
}

func splitDeletedAlias(alias []byte) (deletedAt int64, key []byte, ok bool) {
	if len(alias) <= orderedLen || alias[0] != aliasDeleted {
		return 0, nil, false
	}
	return readOrdered(alias[1:]), alias[1+orderedLen:], true
}

// expireAlias deletes the alias that an index entry names, unless a record or a tombstone has used it since.
func (p *Processor) expireAlias(entry []byte) {
	at, kafkaKey := splitIndexEntry(entry)
	p.store.Delete(entry)
	p.entry = entryOf(p.entry[:0], spaceAlias, kafkaKey)
	if deletedAt, _, ok := splitDeletedAlias(p.store.Get(p.entry)); ok && deletedAt == at {
		p.store.Delete(p.entry)
	}
}

func (p *Processor) noteAlias(r *record.Record, key, alias []byte) {
	implied := bytes.Equal(key, p.rules.impliedKey(r))
	switch free := len(alias) == 0 || alias[0] == aliasDeleted; {
	case implied && len(alias) == 0:
	case free:
		p.setAlias(aliasLive, key)
	case alias[0] == aliasLive && !bytes.Equal(key, alias[1:]):
		p.setAlias(aliasAmbiguous, nil)
	}
	now := lastAliased
	if implied {
		now = min(p.aliasing, lastImplied)
	}
	if now != p.aliasing {
		p.aliasing = now
		p.store.Set([]byte{spaceAlias}, []byte{byte(now)})
	}
}

// setAlias writes the alias that p.entry names.
func (p *Processor) setAlias(status byte, key []byte) {
	p.value = append(append(p.value[:0], status), key...)
	p.store.Set(p.entry, p.value)
	p.budget.taken += overhead + len(p.entry) + len(p.value)
}
