// Package offsets names stretches of Kafka's logs. It has no client, so the pure core can use it too.
package offsets

import (
	"cmp"
	"encoding/base64"
	"slices"
	"sort"
	"strconv"
)

// TopicID tells a topic from a recreated one of the same name, which reuses its offsets. It is zero on brokers
// that give their topics no ids, as Kafka's did before 2.8.
type TopicID [16]byte

// Differs reports that the ids are known to be of two topics. An upgrade gives ids to the topics that had none,
// one broker at a time, so a zero id proves nothing.
func (id TopicID) Differs(other TopicID) bool {
	return id != other && id != TopicID{} && other != TopicID{}
}

var topicIDText = base64.RawURLEncoding

// MarshalText writes the id as Kafka's tools show it.
func (id TopicID) MarshalText() ([]byte, error) { return topicIDText.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads the id as Kafka's tools show it.
func (id *TopicID) UnmarshalText(text []byte) error {
	decoded, err := topicIDText.AppendDecode(nil, text)
	copy(id[:], decoded)
	return err
}

// Partition names a partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Range is one partition's offsets from From up to, but not including, To. It is empty unless From < To.
// The journal stores ranges as JSON, so the names and the sequence of the fields must stay.
type Range struct {
	Topic string `json:"topic"`
	// ID matters only in a range that is stored, which may outlive its topic. Elsewhere it may be zero.
	ID        TopicID `json:"id"`
	Partition int32   `json:"partition"`
	From      int64   `json:"from"`
	To        int64   `json:"to"`
}

// Len counts the offsets in r. Transaction markers and compaction make that more than the records.
func (r Range) Len() int64 { return max(r.To-r.From, 0) }

// Between returns the part of r that is at or after from, and before to.
func (r Range) Between(from, to int64) Range {
	r.From, r.To = max(r.From, from), min(r.To, to)
	return r
}

// In returns those of ranges that lie in one partition of the topic with that id.
func In(ranges []Range, topic string, id TopicID, partition int32) (found []Range) {
	for _, r := range ranges {
		if r.Partition == partition && r.Topic == topic && !r.ID.Differs(id) {
			found = append(found, r)
		}
	}
	return found
}

// Union returns the fewest ranges that cover the same offsets, lowest first. All must be of one partition.
func Union(ranges []Range) (united []Range) {
	byStart := func(a, b Range) int { return cmp.Compare(a.From, b.From) }
	for _, r := range slices.SortedFunc(slices.Values(ranges), byStart) {
		switch last := len(united) - 1; {
		case r.Len() == 0:
		case last >= 0 && r.From <= united[last].To:
			united[last].To = max(united[last].To, r.To)
		default:
			united = append(united, r)
		}
	}
	return united
}

// Set tells quickly whether an offset lies in any of many ranges. The zero Set is empty.
type Set struct {
	byPartition map[Partition][]Range
}

// NewSet ignores the ids of ranges, so the caller leaves out those of a topic that was recreated since.
func NewSet(ranges ...Range) Set {
	byPartition := map[Partition][]Range{}
	for _, r := range ranges {
		at := Partition{r.Topic, r.Partition}
		byPartition[at] = append(byPartition[at], r)
	}
	for at, loose := range byPartition {
		byPartition[at] = Union(loose)
	}
	return Set{byPartition}
}

// Contains is cheap enough for every record: in an empty set, which is the usual one, it looks nothing up.
func (s Set) Contains(topic string, partition int32, offset int64) bool {
	return len(s.byPartition) > 0 && contains(s.byPartition[Partition{topic, partition}], offset)
}

// EndsBy reports that the set has nothing of a partition at or after offset.
func (s Set) EndsBy(topic string, partition int32, offset int64) bool {
	united := s.byPartition[Partition{topic, partition}]
	return len(united) == 0 || united[len(united)-1].To <= offset
}

func contains(united []Range, offset int64) bool {
	i := sort.Search(len(united), func(i int) bool { return united[i].To > offset })
	return i < len(united) && united[i].From <= offset
}
