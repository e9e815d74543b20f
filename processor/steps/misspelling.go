package steps

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// seriesMark is what tells step1 from step2, or PLAN_A from PLAN_B.
var seriesMark = regexp.MustCompile(`(\d+|[_-].)$`)

// isMisspelling reports whether word is one typing mistake away from another name. It is much stricter than a
// suggestion, because it makes lint report a name that would otherwise be legal.
func isMisspelling(word, name string) bool {
	const shortest, longest = 4, 100
	if len(name) < shortest || len(name) > longest || len(word) < len(name)-1 || len(word) > len(name)+1 {
		return false
	}
	return isRearranged(word, name) || levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)) == 1 && !inSeries(word, name)
}

// isRearranged reports whether two names differ only in case, or in the order of two neighbouring letters.
func isRearranged(word, name string) bool {
	a, b := []rune(strings.ToLower(word)), []rune(strings.ToLower(name))
	if len(a) != len(b) || inSeries(word, name) {
		return false
	}
	for i := 0; i+1 < len(a); i++ {
		if a[i] != b[i] {
			a[i], a[i+1] = a[i+1], a[i]
			break
		}
	}
	return slices.Equal(a, b)
}

func inSeries(a, b string) bool {
	return seriesMark.ReplaceAllString(a, "") == seriesMark.ReplaceAllString(b, "")
}
