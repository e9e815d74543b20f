package clock

// stretch is how many records in a row must agree before their timestamps move an input's time.
const stretch = 1024

// Input places the records of one source partition in time, in the order of their offsets.
//
// Between two marks that lie far apart, as around an outage or before the first mark, only timestamps
// tell how far the reader has come. It has reached the earliest arrival of its last stretch of records,
// so a few timestamps that lie ahead move nothing.
type Input struct {
	Marks
	reached int64 // by timestamps
	count   int   // of the records in the present stretch
	lowest  int64 // the earliest arrival among them
}

// Resume returns an Input that had passed a mark, and reached a time.
func Resume(passed Mark, reached int64) Input {
	return Input{Marks: Marks{Passed: passed}, reached: reached}
}

// Reached returns a time before which every record has been read, if those below next have.
func (in *Input) Reached(next int64) int64 { return max(in.ReadTo(next), in.reached) }

// Place returns the arrival of the next record, which was read no later than now.
func (in *Input) Place(offset, timestamp, now int64) Arrival {
	from, to := in.ReadTo(offset), now
	if len(in.ahead) > 0 {
		to = in.ahead[0].Answered
	}
	arrival := Arrival{timestamp, max(timestamp, in.reached)}
	if timestamp <= 0 || timestamp < from || timestamp > to {
		arrival.Earliest = max(from, in.reached)
		arrival.Latest = max(arrival.Earliest, to)
	}
	if in.count++; in.count == 1 || arrival.Earliest < in.lowest {
		in.lowest = arrival.Earliest
	}
	if in.count == stretch {
		in.count, in.reached = 0, max(in.reached, in.lowest)
	}
	return arrival
}
