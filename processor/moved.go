package processor

import "github.com/eosproc/eosproc/internal/expression"

// MOVED: steps take a *turn.Tx.
func (tx *Tx) Scope() *expression.Scope { return tx.turn().Scope() }
