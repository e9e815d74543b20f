package core

// HomeOf returns the task that holds key's state.
func (p *Processor) HomeOf(key []byte) int32 { return p.rules.Partitioner.Of(key, p.layout.Homes) }
