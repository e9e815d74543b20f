package yamlfile

import (
	"bytes"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/eosproc/eosproc/internal/setting"
)

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func (d *document) syntaxError(source []byte, err error) {
	message := errorPrefix.ReplaceAllString(err.Error(), "")
	suggestion := "check the indentation, and put single quotes around a value that " +
		"starts with a quote or {{, holds ': ', or has ${...}, ??, brackets or commas inside {...} or [...]"
	switch {
	case strings.HasPrefix(message, "unknown anchor"): // Its name is left out: it may be a password that starts with *.
		message, suggestion = "this alias has no anchor above it", "define it with &, or quote text that starts with *"
	case strings.Contains(message, "UTF-") || strings.Contains(message, "control characters"):
		suggestion = "save the file as UTF-8 text"
	case strings.Contains(message, "tab character") || strings.Contains(message, "cannot start any token"):
		suggestion = "indent with spaces, not tabs, and quote a value that starts with @, % or `"
	}
	d.Report(setting.Position{Line: faultyLine(source, err)}, "not valid YAML: "+message, suggestion)
}

// faultyLine finds the shortest start of source that fails as the whole does. The library's own line is
// often missing, or where the enclosing mapping began.
func faultyLine(source []byte, failure error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(source) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		for decoder := yaml.NewDecoder(bytes.NewReader(source[:ends[i]])); ; {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == failure.Error()
			}
		}
	})
}
