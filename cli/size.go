package cli

import (
	"errors"
	"math"
	"strconv"

	"github.com/eosproc/eosproc/internal/setting"
)

// sizeFlag takes bytes as a topology does, with or without a unit.
type sizeFlag struct{ bytes *int }

func newSizeFlag(bytes *int, initial int) sizeFlag {
	*bytes = initial
	return sizeFlag{bytes}
}

func (f sizeFlag) String() string { return strconv.Itoa(*f.bytes) }
func (sizeFlag) Type() string     { return "size" }

func (f sizeFlag) Set(text string) error {
	size, ok := setting.ParseSize(text)
	if !ok {
		return errors.New("use a size such as 240 or 4KiB")
	}
	*f.bytes = int(min(size, math.MaxInt32))
	return nil
}
