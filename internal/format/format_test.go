package format

import (
	"strings"
	"testing"
)

func TestJSONPassesOnTheSameBytes(t *testing.T) {
	json, err := New("json")
	if err != nil {
		t.Fatal(err)
	}
	wire := []byte("\x00 not even JSON")
	decoded, decodeErr := json.Decode(t.Context(), wire)
	encoded, encodeErr := json.Encode(wire, nil)
	if decodeErr != nil || encodeErr != nil || &decoded[0] != &wire[0] || &encoded[0] != &wire[0] {
		t.Errorf("got %q, %v and %q, %v; want no copy", decoded, decodeErr, encoded, encodeErr)
	}
}

func TestUnknownNameListsTheFormats(t *testing.T) {
	if _, err := New("xml"); err == nil || !strings.Contains(err.Error(), "json") {
		t.Errorf("got %v", err)
	}
}
