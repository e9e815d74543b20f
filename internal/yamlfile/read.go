package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// maxFileSize bounds the topology and each file that it names.
const maxFileSize = 1 << 20

var errFileTooLarge = fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)

// Read returns the contents of a file that is not too large. Its errors leave out the path, which may have come from a variable.
func Read(path string) (content []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err = io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, errFileTooLarge
	}
	return content, err
}

// WithoutBOM removes the byte order mark that some editors on Windows put at the start of a file.
func WithoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
