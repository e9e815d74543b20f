// Package feed turns JSON Lines into records, for `eosproc produce`.
package feed

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
)

// Lines makes a record of each line of some files or pipes.
type Lines struct {
	// Template holds what all the records share, such as their headers.
	Template record.Record
	// Key gives each record its Kafka key. If it is nil, they have none.
	Key *expression.Program

	inputs []input
	opened []*os.File
	scope  expression.Scope
}

// Open adds the files at paths. The path "-", or no path at all, stands for stdin. Call Close even after an error.
func (l *Lines) Open(paths []string, stdin io.Reader) error {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if path == "-" {
			l.inputs = append(l.inputs, newInput("standard input", stdin))
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		l.opened = append(l.opened, file)
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder; name the files in it", path)
		}
		l.inputs = append(l.inputs, newInput(path, file))
	}
	return nil
}

// Close closes the files that Open opened.
func (l *Lines) Close() {
	for _, file := range l.opened {
		file.Close()
	}
}

// Each calls use for every line's record, whose bytes are valid only during the call. The progress counts
// only the bytes of regular files, because a pipe's length is unknown.
func (l *Lines) Each(ctx context.Context, progress func(done, total int64), use func(*record.Record) error) error {
	return l.each(ctx, l.inputs, progress, use)
}

// Preview is Each for the regular files alone. They can be read twice, so Each still finds all their lines.
func (l *Lines) Preview(ctx context.Context, progress func(done, total int64), use func(*record.Record) error) error {
	files := slices.DeleteFunc(slices.Clone(l.inputs), func(in input) bool { return in.whole == nil })
	return l.each(ctx, files, progress, use)
}

func (l *Lines) each(ctx context.Context, inputs []input, progress func(done, total int64), use func(*record.Record) error) error {
	var r record.Record
	var lines, done, total int64
	for _, in := range inputs {
		if in.whole != nil {
			total += in.whole.Size()
		}
	}
	defer progress(total, total)
	for _, in := range inputs {
		err := in.eachLine(ctx, func(line []byte) error {
			if in.whole != nil {
				if lines, done = lines+1, done+int64(len(line))+1; lines%256 == 0 {
					progress(done, total)
				}
			}
			if err := l.fill(&r, line); err != nil {
				return err
			}
			return use(&r)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lines) fill(r *record.Record, line []byte) error {
	if !utf8.Valid(line) {
		return errors.New("the line is not UTF-8; save the file as UTF-8")
	}
	*r = l.Template
	r.Value = line
	l.scope.Reset(r)
	if err := l.scope.Parse(); err != nil {
		return fmt.Errorf("%w; each line must be one whole JSON value, as `jq -c` writes them", err)
	}
	if l.Key == nil {
		return nil
	}
	key, err := l.Key.Name(&l.scope)
	if err == nil && key == nil {
		err = fmt.Errorf("%s is %w", l.Key.Source(), expression.ErrMissing)
	}
	if err == nil && len(key) == 0 {
		err = fmt.Errorf("%s is empty", l.Key.Source())
	}
	if err != nil {
		return fmt.Errorf("no key: %w; correct the line, or choose another key with --key", err)
	}
	r.Key = key
	return nil
}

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
