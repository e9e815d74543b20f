package stored

import "time"

// MOVED: use calls.CheckAge and calls.NotRepeated.
var (
	MovedCheckAge    func(*Command, any, bool, time.Time) error
	MovedNotRepeated func(*Command, any) string
)

func (c *Command) CheckAge(made any, same bool, now time.Time) error {
	return MovedCheckAge(c, made, same, now)
}
func (c *Command) NotRepeated(made any) string { return MovedNotRepeated(c, made) }
