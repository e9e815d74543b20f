package verify

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

var (
	// operandError matches the end of an error that an expression's operands led to.
	operandError = regexp.MustCompile(`: (expected |cannot |("[^"]*"|-?[\d.]+) (and \S.* )?could be added).*`)
	// shownData matches text or a number in such an error.
	shownData = regexp.MustCompile(`"([^"]+?)(?:\.\.\.)?"|\b(\d[\d.]*\d)\b`)
)

// checkLeak finds a dead letter whose error shows what a variable or a service's reply held. Such an error
// quotes an expression that reads one, and then data that is neither in the expression nor in the record.
func (a *audit) checkLeak(l *letter, r *kgo.Record, problem string) {
	at := operandError.FindStringIndex(problem)
	if at == nil || l.bodiless || strings.Contains(problem, expression.NotShown) || !a.secretNames.MatchString(problem[:at[0]]) {
		return
	}
	for _, found := range shownData.FindAllStringSubmatch(problem[at[0]:], -1) {
		data := found[1] + found[2]
		if !strings.Contains(problem[:at[0]], data) && !bytes.Contains(r.Value, []byte(data)) && !strings.Contains(l.key, data) {
			a.flag(Discrepancy{Kind: Leak, Key: shown([]byte(l.key)), Inputs: []core.Origin{l.origin}, Outputs: []core.Origin{placeOf(r)},
				Detail: "the error of dead letter " + l.id.String() + " shows a variable's value or a service's reply: if that is secret, change it"})
			return
		}
	}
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
