package suggest

import "testing"

func TestNearest(t *testing.T) {
	choices := []string{"key", "value", "topic", "topics", "dead_letter"}
	for word, want := range map[string]string{
		"vlaue": "value", "VALUE": "value", "ky": "key", "topicz": "topic", "topicss": "topics",
		"deadLetters": "dead_letter", "PAID": "", "x": "", "": "",
	} {
		if got, found := Nearest(word, choices); got != want || found != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, found, want)
		}
	}
}
