package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology"
)

// printJSON writes v as one line of JSON.
func printJSON(w io.Writer, v any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(printable.JSON(encoded.Bytes()))
	return err
}

// printLine writes one line of text, which may hold anything that a user wrote.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable.Text(fmt.Appendf(nil, format, args...)))
}

func printProblems(w io.Writer, problems topology.Problems) {
	for _, problem := range problems {
		printLine(w, "%s", problem)
	}
}

func tally(problems topology.Problems) error {
	return usageErrorf("%s has %s", problems[0].File, count(len(problems), "problem"))
}

// count spells "1 record" and "2 records".
func count[N int | int32 | int64](n N, noun string) string {
	return fmt.Sprintf("%d %s", n, plural(n, noun))
}

func plural[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}
