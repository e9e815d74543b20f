package cases

import (
	"fmt"
	"strings"
	"testing"
)

func TestVariableIsMaskedInEverySpelling(t *testing.T) {
	const secret = `hunter2/a+b= "c"`
	failures := []Failure{{Message: "got " + secret, Details: []string{
		"POST http://service.example/?key=hunter2%2Fa%2Bb%3D+%22c%22", `{"key":"hunter2/a+b= \"c\""}`,
		showBytes([]byte(strings.Repeat(".", 490) + secret)),
	}}}
	(&Suite{borrowed: map[string]string{"TOKEN": secret + "\n"}}).mask(failures)
	if shown := fmt.Sprint(failures); strings.Contains(shown, "hunter") || strings.Count(shown, "${TOKEN}") != 4 {
		t.Errorf("got %s", shown)
	}
}
