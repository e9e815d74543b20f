package txn

import (
	"regexp"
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

var textOrBracket = regexp.MustCompile(`"(\\.|[^"\\])*"|\(| \?\? null\)|\)`)

// withoutNullDefaults turns each (x ?? null) of a canonical expression into x. It is the cure for a part of
// a key or identity that may be absent, and changes the result for no record that had one.
func withoutNullDefaults(canonical string) string {
	plain := []byte(canonical)
	var open []int
	for _, at := range textOrBracket.FindAllStringIndex(canonical, -1) {
		switch c := canonical[at[0]]; {
		case c == '(':
			open = append(open, at[0])
		case c != '"' && len(open) > 0:
			if c == ' ' {
				plain[open[len(open)-1]] = 0
				clear(plain[at[0]:at[1]])
			}
			open = open[:len(open)-1]
		}
	}
	return strings.ReplaceAll(string(plain), "\x00", "")
}
