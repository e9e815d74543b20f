// Package feed turns JSON Lines into records, for `eosproc produce`. Read feed.go first; input.go splits
// files and pipes into lines.
package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/expression"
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
