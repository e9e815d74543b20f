// Package steps is the run-time of a topology's steps, written on the API that Go handlers use.
// All of a stage's tasks share each step, so a step keeps nothing of a record between calls.
package steps

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

// Run is the body of a core.Step.
type Run = func(context.Context, *core.Tx) error

// ReservedPrefix starts the names of the state fields that steps keep for themselves.
const ReservedPrefix = "#"

// Filter drops a record unless keep is true.
func Filter(keep *expression.Program) Run { return unless(keep, core.Drop()) }

// Require refuses a record unless condition is true. The error shows the condition as written, which
// keeps the values of its variables out of dead letters.
func Require(condition *expression.Program, written string) Run {
	return unless(condition, core.Refuse(fmt.Errorf("the record does not meet %s", written)))
}

func unless(condition *expression.Program, otherwise error) Run {
	return func(_ context.Context, tx *core.Tx) error {
		switch ok, err := condition.Bool(tx.Scope()); {
		case err != nil:
			return core.BadExpression(condition, err)
		case !ok:
			return otherwise
		}
		return nil
	}
}

// Dedupe drops a record whose id was seen for its key within keep. Ids compare as text, so 7 and "7" are one id.
func Dedupe(id *expression.Program, keep time.Duration) Run {
	drop := core.Drop()
	return func(_ context.Context, tx *core.Tx) error {
		name, err := id.Name(tx.Scope())
		if err == nil && len(name) == 0 {
			err = errNoText
		}
		if err != nil {
			return core.BadExpression(id, err)
		}
		if tx.SeenInFormat1(id, name, keep) || tx.Seen(name, keep) {
			return drop
		}
		return nil
	}
}

var errNoText = errors.New("the result is null or empty")

// scratch is space for results that Tx copies.
type scratch struct {
	json []byte
	ends []int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Set writes fields of the key's state. It evaluates them all before it writes any.
func Set(fields []expression.Field) Run {
	return func(_ context.Context, tx *core.Tx) error {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		s.json, s.ends = s.json[:0], s.ends[:0]
		for _, field := range fields {
			extended, err := field.Value.AppendJSON(s.json, tx.Scope())
			if err != nil {
				return core.BadExpression(field.Value, err)
			}
			s.json, s.ends = extended, append(s.ends, len(extended))
		}
		start := 0
		for i, end := range s.ends {
			tx.SetStateJSON(fields[i].Name, s.json[start:end])
			start = end
		}
		return nil
	}
}

// Map replaces the value with the result of patch.
func Map(patch *expression.Program) Run {
	return func(_ context.Context, tx *core.Tx) error {
		value, err := patch.Value(tx.Scope())
		if err != nil {
			return core.BadExpression(patch, err)
		}
		tx.SetValue(value)
		return nil
	}
}

// Number advances the state field counter, from 1, and then applies stamp, a patch that reads it.
func Number(counter string, stamp *expression.Program) Run {
	apply := Map(stamp)
	return func(ctx context.Context, tx *core.Tx) error {
		if value := tx.Value(); value == nil || string(bytes.TrimSpace(value)) == "null" {
			return nil // it cannot carry a number, and using one up would leave a gap
		}
		var last int64
		if stored := tx.StateJSON(counter); stored != nil {
			var err error
			if last, err = strconv.ParseInt(string(stored), 10, 64); err != nil {
				return core.Reject(fmt.Errorf("the counter in the state field %q is not a number", counter))
			}
		}
		var digits [20]byte
		tx.SetStateJSON(counter, strconv.AppendInt(digits[:0], last+1, 10))
		return apply(ctx, tx)
	}
}

// AppendString appends text as a JSON string.
func AppendString(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
