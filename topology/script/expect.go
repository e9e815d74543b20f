package script

import (
	"encoding/base64"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/stored"
)

func (b *builder) expect(dst **Expect) setting.Shape {
	e := new(Expect)
	letters := each(&e.Letters, b.letter).First(func(n *setting.Node) { e.LettersLine = n.KeyAt.Line })
	return setting.NonEmpty(setting.Object(
		setting.Optional("outputs", setting.NonEmpty(setting.MapOf("a mapping from topics to lists of records", func() setting.Shape { return b.outputs(e) })), "The records that each sink got."),
		setting.Optional("keys", setting.NonEmpty(each(&e.Keys, b.key)), "The state of some keys, and what they wait for."),
		setting.Optional("dead_letters", letters, "The new dead letters."),
	)).First(func(n *setting.Node) { *dst, e.LettersLine = e, n.KeyAt.Line })
}

func (b *builder) outputs(e *Expect) setting.Shape {
	var sinks []string
	for _, stage := range b.plan.Stages {
		for _, sink := range stage.Rules.AllSinks() {
			sinks = append(sinks, sink.Topic)
		}
	}
	slices.Sort(sinks)
	return reader(func(n *setting.Node) {
		if !slices.Contains(sinks, n.Name) {
			n.KeyProblem("no stage has the sink "+setting.Quote(n.Name), n.Suggest(n.Name, slices.Compact(sinks)))
		}
		outputs := &Outputs{Line: n.KeyAt.Line, Topic: n.Name}
		e.Outputs = append(e.Outputs, outputs)
		if n.Kind == setting.Mapping || n.Is(setting.List, "a list of records, or [] for none") {
			each(&outputs.Records, output).Read(n)
		}
	})
}

func output(p *Pattern, at *setting.Node) setting.Shape {
	return pattern(p, at, "value",
		setting.Optional("key", expected(&p.Key, SameJSON), "The Kafka key."),
		setting.Optional("timestamp", timestamp(&p.Timestamp), "The record's time."),
	)
}

// pattern describes a record or a request. The argument value is the key for its content, "value" or "body".
func pattern(p *Pattern, at *setting.Node, value string, more ...setting.Field) setting.Shape {
	p.Line = at.At.Line
	var binary []byte
	return setting.Object(append(more,
		setting.Optional(value, expected(&p.Value, SameJSON), "All of it."),
		setting.Optional("has", setting.NonEmpty(expected(&p.Value, SomeJSON)), "Some of its fields."),
		setting.Optional("base64", base64Payload(&binary), "All of it, in binary."),
		setting.Optional("headers", headers(&p.Headers), "Some of its headers."),
	)...).Then(func(n *setting.Node) {
		setting.Exclusive(n, value, "has")
		setting.Exclusive(n, value, "base64")
		setting.Exclusive(n, "has", "base64")
		if has := n.Get("has"); has != nil {
			has.Is(setting.Mapping, "a mapping of some fields")
		}
		if binary != nil {
			p.Value = &Value{Bytes: binary}
		}
	})
}

func (b *builder) letter(p *Pattern, at *setting.Node) setting.Shape {
	// Most of a letter's keys are short for one of its headers.
	header := func(name string, as func(*string) setting.Shape) setting.Field {
		var text string
		return setting.Optional(name, reader(func(n *setting.Node) {
			as(&text).Read(n)
			p.Headers = append(p.Headers, record.Header{Key: "eosproc." + name, Value: []byte(text)})
		}), "The letter's header.")
	}
	var reasons []string
	for _, reason := range []stored.Reason{
		stored.Rejected, stored.Exhausted, stored.TooLarge, stored.Conflict, stored.Unreadable, stored.Late,
	} {
		reasons = append(reasons, string(reason))
	}
	return pattern(p, at, "value",
		header("key", verbatim),
		header("reason", func(dst *string) setting.Shape { return named(dst, reasons) }),
		header("stage", func(dst *string) setting.Shape { return named(dst, b.stageNames()) }),
		header("attempts", verbatim),
		setting.Optional("error", setting.Text("a part of the error", &p.Error), "A part of the error."),
	)
}

func (b *builder) key(k *Key, at *setting.Node) setting.Shape {
	k.Line, k.Held, k.Attempts = at.At.Line, -1, -1
	var waits []string
	for wait := stored.NotWaiting; wait <= stored.Clock; wait++ {
		if wait != stored.Busy { // A case never sees a step that is still running.
			waits = append(waits, wait.String())
		}
	}
	state := setting.MapOf("a mapping such as {balance: 0}", func() setting.Shape {
		return reader(func(n *setting.Node) {
			k.State = append(k.State, record.Header{Key: n.Name, Value: setting.AppendLiteral(nil, n)})
		})
	})
	var outcomes []string
	for outcome := stored.NotMade; outcome <= stored.Succeeded; outcome++ {
		outcomes = append(outcomes, outcome.String())
	}
	calls := setting.MapOf("a mapping such as {charge: succeeded}", func() setting.Shape {
		call := new(Outcome)
		return named(&call.Outcome, outcomes).First(func(n *setting.Node) { call.Step, k.Calls = n.Name, append(k.Calls, call) })
	})
	return setting.Object(
		setting.Required("key", verbatim(&k.Key), "The stage's key."),
		b.stage(&k.Stage),
		setting.Optional("state", setting.NonEmpty(state), "Some fields of its state."),
		setting.Optional("wait", named(&k.Wait, waits), "What it waits for."),
		setting.Optional("held", setting.Int(&k.Held, 0, math.MaxInt32), "How many records it holds."),
		setting.Optional("attempts", setting.Int(&k.Attempts, 0, math.MaxInt32), "How often its next record has failed."),
		setting.Optional("calls", setting.NonEmpty(calls), "What became of the calls for the record that it waits for, by step."),
	).Then(func(n *setting.Node) {
		if !slices.ContainsFunc(n.Children, func(child *setting.Node) bool { return child.Name != "key" && child.Name != "stage" }) {
			n.Problem("nothing is expected of the key", "add state, wait, held, attempts or calls")
		}
	})
}

func mockedCall(c *Call, at *setting.Node) setting.Shape {
	c.Line, c.Times, c.Status = at.At.Line, 1, http.StatusOK
	return setting.Object(
		setting.Optional("request", pattern(&c.Request, at, "body", setting.Optional("url", setting.Text("an address", &c.URL), "The whole address.")), "What must be sent."),
		setting.Optional("reply", setting.Object(
			setting.Optional("status", setting.Int(&c.Status, http.StatusOK, 599), "Default: 200."),
			setting.Optional("headers", headers(&c.Headers), "Names and their text."),
			setting.Optional("body", payload(&c.Body), "Default: none."),
		), "The answer."),
		setting.Optional("error", setting.Text("the text of an error", &c.Error), "Makes the connection fail."),
		setting.Optional("times", setting.Int(&c.Times, 1, math.MaxInt32), "How many such calls come in a row. Default: 1."),
	).Then(func(n *setting.Node) { setting.Exclusive(n, "reply", "error") })
}

// verbatim is text that keeps the spaces around it.
func verbatim(dst *string) setting.Shape {
	return reader(func(n *setting.Node) { *dst, _ = n.Text("text") })
}

// payload is a mapping or list as JSON, a single value as it is written, or null.
func payload(dst *[]byte) setting.Shape {
	return reader(func(n *setting.Node) {
		switch {
		case n.Blank():
			n.KeyProblem(n.Name+" is blank", "fill it in, or write null if you mean it")
		case n.Kind == setting.Scalar:
			*dst = append([]byte{}, n.Raw...)
		case n.Kind != setting.Null:
			*dst = setting.AppendLiteral(nil, n)
		}
	})
}

func base64Payload(dst *[]byte) setting.Shape {
	return setting.Value("text", setting.AnyText, "bytes in base64", func(text string) bool {
		var err error
		*dst, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return err == nil
	})
}

// expected is a payload that is compared byte for byte, unless it is a mapping or list.
func expected(dst **Value, structured Match) setting.Shape {
	return reader(func(n *setting.Node) {
		value := new(Value)
		if payload(&value.Bytes).Read(n); n.Kind == setting.Mapping || n.Kind == setting.List {
			value.Match = structured
		}
		*dst = value
	})
}

func headers(dst *[]record.Header) setting.Shape {
	return setting.MapOf("a mapping from names to text", func() setting.Shape {
		return reader(func(n *setting.Node) {
			header := record.Header{Key: n.Name}
			payload(&header.Value).Read(n)
			*dst = append(*dst, header)
		})
	})
}
