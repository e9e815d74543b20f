package expression

// UsesReply reports whether the program mentions a name that a call binds.
func (p *Program) UsesReply() bool { return p.readsBinding }
