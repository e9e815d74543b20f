package load

import "math/bits"

const keysInBlock, numbersInBlock = 64, 16

// eventSet has a bit for each event, in blocks of neighbouring keys and numbers. Most keys are short,
// and take two bytes. A slice indexed by key would let one wild id in a damaged record allocate gigabytes.
type eventSet struct {
	blocks map[blockID]*[keysInBlock]uint16
	// longKeys has the highest number of each key that has outgrown its first block.
	longKeys map[int]int
	size     int64
}

type blockID struct{ keys, numbers uint }

func newEventSet() eventSet {
	return eventSet{blocks: map[blockID]*[keysInBlock]uint16{}, longKeys: map[int]int{}}
}

func placeOf(e Event) (id blockID, index uint, bit uint16) {
	key, number := uint(e.KeyID), uint(e.Number-1)
	return blockID{key / keysInBlock, number / numbersInBlock}, key % keysInBlock, 1 << (number % numbersInBlock)
}

func (s *eventSet) has(e Event) bool {
	id, index, bit := placeOf(e)
	block := s.blocks[id]
	return block != nil && block[index]&bit != 0
}

// add takes an event that is not in the set.
func (s *eventSet) add(e Event) {
	id, index, bit := placeOf(e)
	block := s.blocks[id]
	if block == nil {
		block = new([keysInBlock]uint16)
		s.blocks[id] = block
	}
	block[index] |= bit
	s.size++
	if e.Number > numbersInBlock {
		s.longKeys[e.KeyID] = max(s.longKeys[e.KeyID], e.Number)
	}
}

// highest returns a key's highest number in the set, or zero.
func (s *eventSet) highest(keyID int) int {
	if number, isLong := s.longKeys[keyID]; isLong {
		return number
	}
	id, index, _ := placeOf(Event{KeyID: keyID, Number: 1})
	if block := s.blocks[id]; block != nil {
		return bits.Len16(block[index])
	}
	return 0
}
