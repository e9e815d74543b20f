package feed

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eosproc/eosproc/internal/kafka"
)

// input is a file or standard input, read by lines.
type input struct {
	name   string
	stream io.Reader
	// whole is set only for a regular file, which can be read twice. It ends where the file did when it was
	// opened, so that lines added after the check are not sent unchecked.
	whole *io.SectionReader
}

func newInput(name string, stream io.Reader) input {
	in := input{name: name, stream: stream}
	if file, ok := stream.(*os.File); ok {
		info, statErr := file.Stat()
		at, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
			in.whole = io.NewSectionReader(file, at, info.Size()-at)
		}
	}
	return in
}

// eachLine calls each for every line that is not blank, trimmed. The bytes are valid only during the call.
func (in input) eachLine(ctx context.Context, each func(line []byte) error) error {
	var source io.Reader
	if in.whole != nil {
		source = io.NewSectionReader(in.whole, 0, in.whole.Size())
	} else {
		piped := interruptible(ctx, in.stream)
		defer piped.Close()
		source = piped
	}
	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 64<<10), kafka.MaxRecordBytes)
	number := 1
	for ; scanner.Scan() && ctx.Err() == nil; number++ {
		line := bytes.Trim(scanner.Bytes(), " \t\r\ufeff") // Files that were joined keep their byte-order marks.
		if len(line) == 0 {
			continue
		}
		if err := each(line); err != nil {
			return fmt.Errorf("%s, line %d: %w", in.name, number, err)
		}
	}
	switch err := scanner.Err(); {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s, line %d: the line is longer than %d MiB; put each record on a line of its own", in.name, number, kafka.MaxRecordBytes>>20)
	case err != nil:
		return fmt.Errorf("cannot read %s: %w", in.name, err)
	}
	return nil
}

// interruptible lets ctx end a read that waits on a terminal or a pipe.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
