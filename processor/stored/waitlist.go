package stored

// Waitlist names the keys that wait for one step, either for a first attempt at it or for a retry. It is a range of
// RetryAtIndex: the high bits of an entry's time hold the list's number, and the others give its place in the list.
// Retries are listed by their time. First attempts are listed newest first, so that keys which all fail cannot keep
// a later key from the step, however many they are.
type Waitlist struct {
	// Step is as KeyState.Waitlisted.
	Step    uint16
	Retries bool
}

// WaitlistSize is the length of each list's range. The first such range holds the retries that are on no list.
const WaitlistSize = 1 << 44

// Start returns the lowest time in the list's range.
func (w Waitlist) Start() int64 {
	if w.Retries {
		return (2*int64(w.Step) - 1) * WaitlistSize
	}
	return 2 * int64(w.Step) * WaitlistSize
}

// inRetryIndex returns the time under which RetryAtIndex lists a key with the given wait, or zero.
func (k *KeyState) inRetryIndex(wait Wait) int64 {
	switch list := (Waitlist{k.Waitlisted, wait == Retrying}); {
	case wait == Retrying && list.Step == 0:
		return k.RetryAt
	case wait == Retrying:
		return list.Start() + k.RetryAt
	case wait == Busy && list.Step != 0:
		return list.Start() + WaitlistSize - 1 - k.Since
	}
	return 0
}
