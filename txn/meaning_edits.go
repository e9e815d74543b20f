package txn

import (
	"strings"

	"github.com/eosproc/eosproc/processor/core"
)

// Two edits of a meaning keep the state: another expression under the latest rule, and `?? null`.

const latestRule = "latest "

func bothLatest(a, b meaning) bool {
	return strings.HasPrefix(a.Order, latestRule) && strings.HasPrefix(b.Order, latestRule)
}

// firstLatest is core.Layout.FirstLatest. The journal goes on recording the expression that the state
// was first built with, as the positions that name no other come from that one.
func (a *agreement) firstLatest(rules *core.Rules) string {
	if now := meaningOf(rules); !bothLatest(a.Meaning, now) || digestOf(a.Meaning.Order) == digestOf(now.Order) {
		return ""
	}
	return strings.TrimPrefix(a.Meaning.Order, latestRule)
}
