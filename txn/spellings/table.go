package spellings

import (
	"bytes"
	"math"
	"sync"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/state"
)

// table holds the stored keys of each name. It is a store, so that it may outgrow the memory, and all of a
// stage's tasks share it.
type table struct {
	mu    sync.Mutex
	store *state.Store
	// puts counts the changes. The store takes it for a changelog offset.
	puts int64
}

// entry is an entry of a table. A journal record holds a list of them.
type entry struct {
	Name []byte `json:"name"`
	Keys []byte `json:"keys"`
}

// An entry's name starts with one of these bytes, since the text 1 and the number 1 are different names.
const (
	jsonName = 'j'
	textName = 't'
)

func entryName(name []byte, isText bool) []byte {
	if isText {
		return append([]byte{textName}, name...)
	}
	return append([]byte{jsonName}, name...)
}

// openTable keeps what an earlier process left under the same id.
func openTable(dir *state.Dir, stageID, id string) (*table, error) {
	store, err := dir.Open(stageID+"#spellings", 0, state.Identity{Cluster: id}, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return &table{store: store}, nil
}

func (t *table) get(name []byte, isText bool) [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return splitKeys(bytes.Clone(t.store.Get(entryName(name, isText))))
}

func splitKeys(joined []byte) (keys [][]byte) {
	for r := record.NewReader(joined); r.More(); {
		keys = append(keys, r.Bytes())
	}
	return keys
}

// put is for filling the table, before it is shared. An entry with no keys is deleted.
func (t *table) put(e entry) error {
	var value []byte
	if len(e.Keys) > 0 {
		value = state.EncodeValue(e.Keys)
	}
	t.puts++
	return t.store.Restore(e.Name, value, t.puts-1)
}

// page returns a journal record's worth of entries, from a name on and with the same first byte.
func (t *table) page(from []byte) (entries []entry) {
	const mostBytes = 256 << 10 // This is well below Kafka's default limit, also in base64.
	size := 0
	t.store.Scan(from, nil, func(name, keys []byte) bool {
		entries, size = append(entries, entry{bytes.Clone(name), bytes.Clone(keys)}), size+len(name)+len(keys)+24
		return size < mostBytes
	})
	return entries
}
