package core

// RunningBytes is about what the step takes for each record that it runs for, beside the record. A call has a
// connection with its buffers and goroutines, and room for a usual reply. A handler has a goroutine.
func (s *Step) RunningBytes() int {
	if s.Effects().Opaque {
		return 8 << 10
	}
	return 36 << 10
}

// RunningBytes is what a task's steps take when each runs for as many keys as it may. It is zero if none waits.
func (s Steps) RunningBytes() (bytes int) {
	for i := range s {
		bytes += s[i].Concurrency * s[i].RunningBytes()
	}
	return bytes
}
