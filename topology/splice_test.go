package topology_test

import (
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

func keyWith(t *testing.T, source, value string) (string, error) {
	t.Helper()
	p := parse(t, withStage("key: |", "  "+strings.ReplaceAll(source, "\n", "\n      ")), options("V", value))
	var scope expression.Scope
	scope.Reset(&record.Record{Value: []byte("{}")})
	key, err := p.Stages[0].Rules.Key.Text(&scope)
	return string(key), err
}

func TestVariableInALiteralStaysText(t *testing.T) {
	for _, value := range []string{`a"b`, `it's`, `a\`, `\d+\n`, "a`b``", "a\r\nb", `" + "x`, "}} é ${V}"} {
		for source, before := range map[string]string{
			`"${V}"`: "", `'${V}'`: "", "`${V}`": "", `"\"'" + "${V}"`: `"'`, `"d\${V}"`: `d\`, `"//${V}"`: "//",
			"/* it's */ \"${V}\"": "", "// it's\n\"${V}\"": "",
		} {
			if got, err := keyWith(t, source, value); err != nil || got != before+value {
				t.Errorf("%s with %q gives %q, %v", source, value, got, err)
			}
		}
	}
}

func TestVariableOutsideALiteralIsCode(t *testing.T) {
	got, err := keyWith(t, `"a" + ${V}`, `upper("b")`)
	expect(t, "aB <nil>", got, err)
}

func TestMissingOperandShowsNoVariable(t *testing.T) {
	_, err := keyWith(t, `value["${V}"] * 2`, "hunter2")
	expect(t, "expected a number, but it is null or missing", err)
}
