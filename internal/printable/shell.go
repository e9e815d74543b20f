package printable

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@+:,./-]+$`)

// ShellWord quotes word for a POSIX shell, if it needs it.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
