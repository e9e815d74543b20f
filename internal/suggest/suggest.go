// Package suggest finds the name that a user probably meant.
package suggest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice closest to word, ignoring case, if one is close enough to be what was meant.
// Of equally close choices the first wins.
func Nearest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word)
	nearest, limit, found := "", tolerance(word), false
	for _, choice := range choices {
		if len(word) > 2*len(choice)+2 {
			continue // It cannot be close, and a huge word would be slow to measure.
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance <= limit {
			nearest, limit, found = choice, distance-1, true
		}
	}
	return nearest, found
}

// tolerance is the number of edits that still make a typo. Two swapped letters are two edits.
func tolerance(word string) int {
	if len(word) < 4 {
		return len(word) / 2
	}
	return max(2, len(word)/3)
}

// seriesMark is what tells step1 from step2, or PLAN_A from PLAN_B.
var seriesMark = regexp.MustCompile(`(\d+|[_-].)$`)

// IsMisspelling reports whether word is one typing mistake away from another name. It is much stricter than
// Nearest, because it makes lint report a name that would otherwise be legal.
func IsMisspelling(word, name string) bool {
	const shortest, longest = 4, 100
	if len(name) < shortest || len(name) > longest || len(word) < len(name)-1 || len(word) > len(name)+1 {
		return false
	}
	return IsRearranged(word, name) || levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)) == 1 && !inSeries(word, name)
}

// IsRearranged reports whether two names differ only in case, or in the order of two neighbouring letters.
func IsRearranged(word, name string) bool {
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
