package cases

import (
	"net/url"
	"strconv"
	"strings"
)

// shortestSecret keeps a value such as 1 or true from being replaced wherever it happens to occur.
const shortestSecret = 6

// mask keeps a real token in a call's url, headers or body out of a CI log.
func (s *Suite) mask(failures []Failure) {
	for name, value := range s.borrowed {
		for _, spelling := range spellingsOf(strings.TrimSpace(value)) { // A header drops the line end of a secret from a file.
			hide := func(text string) string { return conceal(text, spelling, "${"+name+"}") }
			for i := range failures {
				failures[i].Message = hide(failures[i].Message)
				for j, detail := range failures[i].Details {
					failures[i].Details[j] = hide(detail)
				}
			}
		}
	}
}

// spellingsOf lists the forms that a value takes in quotes and in the parts of a URL.
func spellingsOf(value string) []string {
	if len(value) < shortestSecret {
		return nil
	}
	quoted := strconv.Quote(value)
	return []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath()}
}

// conceal also replaces the start of a secret where a long value was cut short.
func conceal(text, secret, with string) string {
	const cut = "... ("
	text = strings.ReplaceAll(text, secret, with)
	for n := min(len(secret)-1, len(text)); n >= shortestSecret && strings.Contains(text, cut); n-- {
		text = strings.ReplaceAll(text, secret[:n]+cut, with+cut)
	}
	return text
}
