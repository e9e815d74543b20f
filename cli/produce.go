package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

type produceFlags struct {
	feedFlags
	key     string
	noKey   bool
	headers []string
}

func produceCommand(a *app) *cobra.Command {
	var f produceFlags
	cmd := &cobra.Command{
		Use:   "produce [FILE...]",
		Short: "Send JSON Lines to a stage's source topic",
		Long: "Send each line of the files, or of standard input, as one record. The stage's key expression gives its Kafka key.\n" +
			"Files are checked first: if any line is bad, nothing is sent. A pipe is sent up to its first bad line.",
		Example: "  eosproc produce events.jsonl\n  jq -c '.[]' events.json | eosproc produce --key value.id --header source=backfill",
		Args:    cobra.ArbitraryArgs,
		RunE:    func(cmd *cobra.Command, paths []string) error { return f.produce(cmd.Context(), a, paths) },
	}
	f.register(cmd.Flags(), 0)
	cmd.Flags().StringVar(&f.key, "key", "", "take the Kafka key from the expression `EXPR` (default: the stage's key)")
	cmd.Flags().BoolVar(&f.noKey, "no-key", false, "send no Kafka key, and spread records over the partitions")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "add the header `NAME=VALUE` to each record; may be repeated")
	excludeEachOther(cmd, "key", "no-key")
	return cmd
}

func (f *produceFlags) produce(ctx context.Context, a *app, paths []string) error {
	to, err := f.target(a)
	if err != nil {
		return err
	}
	maker, err := f.recordMaker(to)
	if err != nil {
		return err
	}
	inputs, closeInputs, err := a.openInputs(paths)
	if err != nil {
		return err
	}
	defer closeInputs()
	var records int64
	if f.dryRun {
		err = maker.each(ctx, inputs, newProgress(a.stderr, "checking"), func(*record.Record) error { records++; return nil })
	} else {
		records, err = f.send(ctx, a, to, maker, inputs)
	}
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(a.stdout, map[string]any{"topic": to.topic, "records": records, "dry_run": f.dryRun})
	}
	printLine(a.stdout, "%s %s to %s", f.verb(), count(records, "record"), to.topic)
	return nil
}

func (f *produceFlags) send(ctx context.Context, a *app, to target, maker *recordMaker, inputs []input) (int64, error) {
	writer, err := f.open(ctx, a, to)
	if err != nil {
		return 0, err
	}
	var files []input
	for _, in := range inputs {
		if in.whole != nil {
			files = append(files, in)
		}
	}
	if err := maker.each(ctx, files, newProgress(a.stderr, "checking"), writer.Fits); err != nil {
		return finish(writer, err)
	}
	return finish(writer, maker.each(ctx, inputs, newProgress(a.stderr, "sending"), func(r *record.Record) error {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		return writer.Write(r)
	}))
}

// recordMaker turns lines into records.
type recordMaker struct {
	key   *expression.Program // nil for no key
	blank record.Record       // what all the records share
	scope expression.Scope
}

func (f *produceFlags) recordMaker(to target) (*recordMaker, error) {
	m := &recordMaker{blank: record.Record{Topic: to.topic, Timestamp: time.Now().UnixMilli()}}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return nil, usageErrorf("a --header has no name or no =; write it as NAME=VALUE")
		}
		m.blank.Headers = append(m.blank.Headers, record.Header{Key: name, Value: []byte(value)})
	}
	var err error
	switch {
	case f.noKey:
	case f.key != "":
		if m.key, err = expression.NewCompiler().Compile(f.key, expression.Names{}); err != nil {
			return nil, usageErrorf("--key: %w", err)
		}
	case to.stage.Rules.Key == nil:
		return nil, usageErrorf("stage %s has no key expression, so the lines need a Kafka key; say which field holds it, as in --key value.id", to.stage.Name)
	default:
		m.key = to.stage.Rules.Key
	}
	return m, nil
}

// each calls use for every line's record, whose bytes are valid only during the call. The bar counts the
// bytes of files, since a pipe's end is unknown.
func (m *recordMaker) each(ctx context.Context, inputs []input, bar *progress, use func(*record.Record) error) error {
	defer bar.clear()
	var r record.Record
	var lines, done, total int64
	for _, in := range inputs {
		if in.whole != nil {
			total += in.whole.Size()
		}
	}
	for _, in := range inputs {
		err := in.eachLine(ctx, func(line []byte) error {
			if in.whole != nil {
				if lines, done = lines+1, done+int64(len(line))+1; lines%256 == 0 {
					bar.set(done, total)
				}
			}
			if err := m.fill(&r, line); err != nil {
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

func (m *recordMaker) fill(r *record.Record, line []byte) error {
	if !utf8.Valid(line) {
		return errors.New("the line is not UTF-8; save the file as UTF-8")
	}
	*r = m.blank
	r.Value = line
	m.scope.Reset(r)
	if err := m.scope.Parse(); err != nil {
		return fmt.Errorf("%w; each line must be one whole JSON value, as `jq -c` writes them", err)
	}
	if m.key == nil {
		return nil
	}
	key, err := m.key.Name(&m.scope)
	if err == nil && key == nil {
		err = fmt.Errorf("%s is %w", m.key.Source(), expression.ErrMissing)
	}
	if err == nil && len(key) == 0 {
		err = fmt.Errorf("%s is empty", m.key.Source())
	}
	if err != nil {
		return fmt.Errorf("no key: %w; correct the line, or choose another key with --key", err)
	}
	r.Key = key
	return nil
}
