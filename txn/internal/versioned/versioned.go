// Package versioned reads the JSON records that carry the number of their stored format.
package versioned

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of the journal, the checkpoint, the inbox and the processor's entries.
const Format = 2

// ErrForeign means that a record is valid JSON, but holds what no release of eosproc writes.
var ErrForeign = errors.New("the record was not written by eosproc")

// Decode reads a record, unless a later release wrote it.
func Decode(encoded []byte, into any) error {
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(encoded, &version); err != nil {
		return err
	}
	if version.Format > Format {
		return fmt.Errorf("it has format %d, and this release reads up to %d: run a newer eosproc", version.Format, Format)
	}
	return json.Unmarshal(encoded, into)
}
