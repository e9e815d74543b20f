// Package suggest finds the name that a user probably meant.
package suggest

import (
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
