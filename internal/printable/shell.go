package printable

import (
	"regexp"
	"strings"
)

// plainWord does not start with "=", which zsh would expand.
var plainWord = regexp.MustCompile(`^[\w@+:,./-][\w@+:,./=-]*$`)

// ShellWord quotes word for a POSIX shell, if it needs it.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// ShellLine joins words into a command for a POSIX shell.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
