package cache

import "slices"

// log holds the cache's entries in segments, and knows each segment's generation.
type log struct {
	// segments is indexed by number. Number 0 is never used, so it can stand for "none".
	segments []segment
	// used lists the numbers in use, oldest first, and free lists the others.
	used, free []uint16
	// bytes is the memory of all segments, and segmentBytes is the size of the next one.
	bytes, segmentBytes int

	// Changes and reads fill separate segments. A key that is read is usually changed at once, so a
	// segment of reads soon has nothing live, and costs nothing to free.
	changeHead, readHead uint16

	open, applied Generation
	// openBytes counts the live bytes of the open generation.
	openBytes int
}

func (l *log) entry(ref uint32) entry {
	number, offset := splitRef(ref)
	return l.segments[number].data[offset:]
}

func (l *log) isFrozen(s *segment) bool { return l.applied < s.generation && s.generation < l.open }

// append adds an entry to the segment that head names, which it replaces if that is full.
func (l *log) append(head *uint16, generation Generation, flags byte, key, value []byte) (ref uint32) {
	number, need := *head, maxHeaderBytes+len(key)+len(value)
	if data := l.segments[number].data; need > cap(data)-len(data) {
		if need > l.segmentBytes/2 {
			number = l.addSegment(need, generation)
		} else {
			number = l.addSegment(l.segmentBytes, generation)
			*head = number
		}
	}
	s := &l.segments[number]
	offset := len(s.data)
	s.data = appendEntry(s.data, flags, key, value)
	s.live += len(s.data) - offset
	if generation == l.open {
		l.openBytes += len(s.data) - offset
	}
	return makeRef(number, offset)
}

func (l *log) addSegment(size int, generation Generation) uint16 {
	if len(l.free) == 0 {
		l.free = append(l.free, uint16(len(l.segments)))
		l.segments = append(l.segments, segment{})
	}
	number := l.free[len(l.free)-1]
	l.free = l.free[:len(l.free)-1]
	l.segments[number] = segment{data: make([]byte, 0, size), generation: generation}
	l.used = append(l.used, number)
	l.bytes += size
	return number
}

func (l *log) removeSegment(number uint16) {
	l.bytes -= cap(l.segments[number].data)
	l.segments[number] = segment{}
	at := slices.Index(l.used, number)
	l.used = slices.Delete(l.used, at, at+1)
	l.free = append(l.free, number)
}

// overwrite replaces a value of the same length in the open generation, and reports whether it could.
// This saves no CPU. It keeps a few busy keys from filling the whole budget with old values.
func (l *log) overwrite(ref uint32, value []byte) bool {
	if number, _ := splitRef(ref); value == nil || l.segments[number].generation != l.open {
		return false
	}
	old := l.entry(ref).value()
	if old == nil || len(old) != len(value) {
		return false
	}
	copy(old, value)
	return true
}

// supersede retires an entry. It reports whether the disk is sure to have no value for its key.
func (l *log) supersede(ref uint32) (unwritten bool) {
	number, _ := splitRef(ref)
	s, e := &l.segments[number], l.entry(ref)
	size := e.size()
	s.live -= size
	if l.isFrozen(s) {
		return false
	}
	e[0] |= flagSuperseded
	if s.generation == l.open {
		l.openBytes -= size
		return e.is(flagUnwritten)
	}
	return e.is(flagTombstone)
}

// sparsest returns the segment that would shrink the most, or 0 if the live part of each is at least
// the given fraction.
func (l *log) sparsest(fraction float64) (best uint16) {
	for _, number := range l.used {
		s := &l.segments[number]
		if float64(s.live) < fraction*float64(cap(s.data)) && !l.isFrozen(s) && number != l.changeHead && number != l.readHead {
			best, fraction = number, float64(s.live)/float64(cap(s.data))
		}
	}
	return best
}

// oldestApplied returns the segment to evict next, or 0 if there is none.
func (l *log) oldestApplied() uint16 {
	for _, number := range l.used {
		if l.segments[number].generation <= l.applied && number != l.readHead {
			return number
		}
	}
	return 0
}
