package core

// OwningStep is a step whose name goes into idempotency keys or dedupe ids. The journal keeps these, to
// notice an edit that hands one step's keys to another.
type OwningStep struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Named bool   `json:"named,omitempty"` // the file gives the name, which so does not depend on other steps
	// Target and Detail are digests of what the file says before variables, too short to give a secret away.
	// Target covers the address that is called, the id or the handler. Detail adds the body and the condition.
	Target string `json:"target"`
	Detail string `json:"detail"`

	Replaces string `json:"-"` // the earlier step whose keys it gives up on purpose
	Line     int    `json:"-"`
}
