package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology/plan"
)

type tailFlags struct {
	stage                     string
	deadLetters, follow, json bool
	limit                     uint64
}

func tailCommand(a *app) *cobra.Command {
	var f tailFlags
	cmd := &cobra.Command{
		Use:   "tail [TOPIC...]",
		Short: "Print the committed records of a topic",
		Long: "Print the committed records of the topics, from the beginning to the present end. With no topic, print the stage's\n" +
			"first sink. Each line is a key, a tab and a value. Each partition is in order, but partitions are interleaved.",
		Example: "  eosproc tail --follow\n  eosproc tail --dead-letters\n  eosproc tail payment-result --json -n 10",
		RunE:    func(cmd *cobra.Command, topics []string) error { return f.tail(cmd.Context(), a, topics) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.stage, "stage", "", "read the first sink of the stage `NAME` (default: the first stage)")
	flags.BoolVar(&f.deadLetters, "dead-letters", false, "read the stage's dead-letter topic, and show each record's reason and error")
	flags.BoolVar(&f.follow, "follow", false, "keep waiting for more records, until Ctrl-C")
	flags.BoolVar(&f.json, "json", false, "print each record as a JSON object, with its partition, offset and headers")
	flags.Uint64VarP(&f.limit, "limit", "n", 0, "stop after the first `N` records")
	return cmd
}

func (f *tailFlags) tail(ctx context.Context, a *app, named []string) error {
	p, err := a.load()
	if err != nil {
		return err
	}
	topics, err := f.topics(p, named)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	errEnough := errors.New("enough records")
	var printed uint64
	err = kafka.ReadCommitted(ctx, p.Cluster, topics, f.follow, func(r *kgo.Record) error {
		if err := f.print(out, r, len(topics) > 1); err != nil {
			return err
		}
		if printed++; printed == f.limit {
			return errEnough
		}
		if f.follow {
			return out.Flush()
		}
		return nil
	})
	if errors.Is(err, errEnough) || f.follow && ctx.Err() != nil {
		err = nil
	}
	if missing, ok := errors.AsType[*kafka.MissingTopicError](err); ok && len(named) == 0 {
		err = fmt.Errorf("topic %q does not exist yet; `eosproc run` creates it", missing.Topic)
	}
	return cmp.Or(err, out.Flush())
}

func (f *tailFlags) topics(p *plan.Plan, named []string) ([]string, error) {
	if len(named) > 0 {
		if f.deadLetters || f.stage != "" {
			return nil, usageErrorf("--stage and --dead-letters choose the topic, so they cannot go with topic names")
		}
		return slices.Compact(slices.Sorted(slices.Values(named))), nil
	}
	stage, err := pickStage(p, f.stage)
	switch {
	case err != nil:
		return nil, err
	case f.deadLetters:
		return []string{stage.Rules.DeadLetter.Topic}, nil
	case len(stage.Rules.Sinks) == 0:
		return nil, usageErrorf("stage %s has no sink; name a topic, or use --dead-letters", stage.Name)
	}
	return []string{stage.Rules.Sinks[0].Topic}, nil
}

func (f *tailFlags) print(out io.Writer, r *kgo.Record, withTopic bool) error {
	if f.json {
		return printJSON(out, newRecordJSON(r))
	}
	var columns []string
	if withTopic {
		columns = append(columns, r.Topic)
	}
	columns = append(columns, orNull(r.Key, printable.Escape))
	if f.deadLetters {
		var viewed record.Record
		kafka.View(&viewed, r)
		about, _ := stored.ReadLetterHeaders(viewed.Headers)
		columns = append(columns, printable.Text([]byte(about.Reason)), printable.Text([]byte(about.Problem)))
	}
	_, err := fmt.Fprintln(out, strings.Join(append(columns, orNull(r.Value, printable.Text)), "\t"))
	return err
}

func orNull(b []byte, render func([]byte) string) string {
	if b == nil {
		return "(null)"
	}
	return render(b)
}

// recordJSON is a record in --json output. Bytes that are not UTF-8 go in a _base64 field, beside a null.
type recordJSON struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Offset    int64   `json:"offset"`
	Timestamp int64   `json:"timestamp"`
	Key       *string `json:"key"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`

	// A value goes in the first of these fields that can hold it: as JSON, as text, or in Base64.
	Value       json.RawMessage `json:"value"`
	ValueText   *string         `json:"value_text,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
	Tombstone   bool            `json:"tombstone,omitempty"`

	// Headers is a list and not an object, because names can repeat.
	Headers []headerJSON `json:"headers"`
}

type headerJSON struct {
	Name        string  `json:"name"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func newRecordJSON(r *kgo.Record) recordJSON {
	out := recordJSON{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		Tombstone: r.Value == nil, Headers: make([]headerJSON, len(r.Headers)),
	}
	out.Key, out.KeyBase64 = textOrBinary(r.Key)
	if utf8.Valid(r.Value) && json.Valid(r.Value) {
		out.Value = r.Value
	} else {
		out.ValueText, out.ValueBase64 = textOrBinary(r.Value)
	}
	for i, h := range r.Headers {
		out.Headers[i].Name = h.Key
		out.Headers[i].Value, out.Headers[i].ValueBase64 = textOrBinary(h.Value)
	}
	return out
}

func textOrBinary(b []byte) (text *string, binary []byte) {
	if b == nil || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}
