package record

import (
	"bytes"
	"encoding/json"
)

// AppendQuoted appends text as a JSON string, in the spelling that stored state has.
func AppendQuoted(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
