package verify

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

// The release that wrote format 1 could put a secret into a dead letter's error. All that is left of such an
// error is its text, so these patterns describe that release's messages, and must not follow later wording.
var (
	// operandError matches the end of an error that an expression's operands led to.
	operandError = regexp.MustCompile(`: (expected |cannot |("[^"]*"|-?[\d.]+) (and \S.* )?could be added).*`)
	// shownData matches text or a number in such an error.
	shownData = regexp.MustCompile(`"([^"]+?)(?:\.\.\.)?"|\b(\d[\d.]*\d)\b`)
)

// leaks reports that an error shows what a variable or a service's reply held. Such an error quotes an
// expression that reads one, and then data that is neither in the expression nor in the record.
func leaks(problem string, secretNames *regexp.Regexp, key string, value []byte) bool {
	at := operandError.FindStringIndex(problem)
	if at == nil || strings.Contains(problem, expression.NotShown) || !secretNames.MatchString(problem[:at[0]]) {
		return false
	}
	return slices.ContainsFunc(shownData.FindAllStringSubmatch(problem[at[0]:], -1), func(found []string) bool {
		data := found[1] + found[2]
		return !strings.Contains(problem[:at[0]], data) && !bytes.Contains(value, []byte(data)) && !strings.Contains(key, data)
	})
}

// secretNames matches the text of an expression that reads a variable or a reply.
func secretNames(rules *core.Rules) *regexp.Regexp {
	pattern := `\$\{\w`
	for _, step := range rules.Steps {
		if reply := step.Effects().Reply; reply != "" {
			pattern += `|(^|[^.\w"])` + regexp.QuoteMeta(reply) + `[.\[]`
		}
	}
	return regexp.MustCompile(pattern)
}
