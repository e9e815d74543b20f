package topology

import (
	"encoding/base64"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/script"
)

func (b *casesBuilder) expect(dst **script.Expect) shape {
	e := new(script.Expect)
	letters := each(&e.Letters, b.letter).first(func(n *node) { e.LettersLine = n.keyAt.line })
	return nonEmpty(object(
		optional("outputs", nonEmpty(mapOf("a mapping from topics to lists of records", func() shape { return b.outputs(e) })), "What sinks got."),
		optional("keys", nonEmpty(each(&e.Keys, b.key)), "Where keys stand."),
		optional("dead_letters", letters, "The new dead letters."),
	)).first(func(n *node) { *dst, e.LettersLine = e, n.keyAt.line })
}

func (b *casesBuilder) outputs(e *script.Expect) shape {
	var sinks []string
	for _, stage := range b.plan.Stages {
		for _, sink := range stage.Rules.AllSinks() {
			sinks = append(sinks, sink.Topic)
		}
	}
	slices.Sort(sinks)
	return reader(func(n *node) {
		if !slices.Contains(sinks, n.name) {
			n.keyProblem("no stage has the sink "+quote(n.name), n.choose(n.name, slices.Compact(sinks)))
		}
		outputs := &script.Outputs{Line: n.keyAt.line, Topic: n.name}
		e.Outputs = append(e.Outputs, outputs)
		if n.kind == mappingNode || n.is(listNode, "a list of records, or [] for none") {
			each(&outputs.Records, output).read(n)
		}
	})
}

func output(p *script.Pattern, at *node) shape {
	return pattern(p, at, "value",
		optional("key", expected(&p.Key, script.SameJSON), "The Kafka key."),
		optional("timestamp", timestamp(&p.Timestamp), "The record's time."),
	)
}

// pattern describes a record, or with the value under "body", a request.
func pattern(p *script.Pattern, at *node, value string, more ...field) shape {
	p.Line = at.at.line
	var binary []byte
	return object(append(more,
		optional(value, expected(&p.Value, script.SameJSON), "All of it."),
		optional("has", nonEmpty(expected(&p.Value, script.SomeJSON)), "Some of its fields."),
		optional("base64", base64Payload(&binary), "All of it, in binary."),
		optional("headers", headers(&p.Headers), "Some of its headers."),
	)...).then(func(n *node) {
		exclusive(n, value, "has")
		exclusive(n, value, "base64")
		exclusive(n, "has", "base64")
		if has := n.get("has"); has != nil {
			has.is(mappingNode, "a mapping of some fields")
		}
		if binary != nil {
			p.Value = &script.Value{Bytes: binary}
		}
	})
}

func (b *casesBuilder) letter(p *script.Pattern, at *node) shape {
	// These are all short for headers of the letter.
	header := func(name string, as func(*string) shape) field {
		var text string
		return optional(name, reader(func(n *node) {
			as(&text).read(n)
			p.Headers = append(p.Headers, record.Header{Key: "eosproc." + name, Value: []byte(text)})
		}), "The letter's header.")
	}
	var reasons []string
	for _, reason := range []core.Reason{
		core.Rejected, core.Exhausted, core.TooLarge, core.Conflict, core.Unreadable, core.Late,
	} {
		reasons = append(reasons, string(reason))
	}
	return pattern(p, at, "value",
		header("key", verbatim),
		header("reason", func(dst *string) shape { return named(dst, reasons) }),
		header("stage", func(dst *string) shape { return named(dst, b.stageNames()) }),
		header("attempts", verbatim),
		optional("error", nonBlank("a part of the error", &p.Error), "A part of the error."),
	)
}

func (b *casesBuilder) key(k *script.Key, at *node) shape {
	k.Line, k.Held, k.Attempts = at.at.line, -1, -1
	var waits []string
	for wait := core.NotWaiting; wait <= core.Clock; wait++ {
		if wait != core.Busy { // a case never sees a step under way
			waits = append(waits, wait.String())
		}
	}
	state := mapOf("a mapping such as {balance: 0}", func() shape {
		return reader(func(n *node) { k.State = append(k.State, record.Header{Key: n.name, Value: appendLiteral(nil, n)}) })
	})
	var outcomes []string
	for outcome := core.NotMade; outcome <= core.Succeeded; outcome++ {
		outcomes = append(outcomes, outcome.String())
	}
	calls := mapOf("a mapping such as {charge: succeeded}", func() shape {
		call := new(script.Outcome)
		return named(&call.Outcome, outcomes).first(func(n *node) { call.Step, k.Calls = n.name, append(k.Calls, call) })
	})
	return object(
		required("key", verbatim(&k.Key), "The stage's key."),
		b.stage(&k.Stage),
		optional("state", nonEmpty(state), "Some fields of its state."),
		optional("wait", named(&k.Wait, waits), "What it waits for."),
		optional("held", integer(&k.Held, 0, math.MaxInt32), "How many records it holds."),
		optional("attempts", integer(&k.Attempts, 0, math.MaxInt32), "How often its next record has failed."),
		optional("calls", nonEmpty(calls), "What became of the calls for the record that it waits for, by step."),
	).then(func(n *node) {
		if !slices.ContainsFunc(n.children, func(child *node) bool { return child.name != "key" && child.name != "stage" }) {
			n.problem("nothing is expected of the key", "add state, wait, held, attempts or calls")
		}
	})
}

func mockedCall(c *script.Call, at *node) shape {
	c.Line, c.Times, c.Status = at.at.line, 1, http.StatusOK
	return object(
		optional("request", pattern(&c.Request, at, "body", optional("url", nonBlank("an address", &c.URL), "The whole address.")), "What must be sent."),
		optional("reply", object(
			optional("status", integer(&c.Status, http.StatusOK, 599), "Default: 200."),
			optional("headers", headers(&c.Headers), "Names and their text."),
			optional("body", payload(&c.Body), "Default: none."),
		), "The answer."),
		optional("error", nonBlank("the text of an error", &c.Error), "Makes the connection fail."),
		optional("times", integer(&c.Times, 1, math.MaxInt32), "How many such calls come in a row. Default: 1."),
	).then(func(n *node) { exclusive(n, "reply", "error") })
}

// verbatim is text with its spaces.
func verbatim(dst *string) shape {
	return reader(func(n *node) { *dst, _ = n.text("text") })
}

// payload is a mapping or list as JSON, a single value as it is written, or null.
func payload(dst *[]byte) shape {
	return reader(func(n *node) {
		switch {
		case n.blank():
			n.keyProblem(n.name+" is blank", "fill it in, or write null if you mean it")
		case n.kind == scalarNode:
			*dst = append([]byte{}, n.raw...)
		case n.kind != nullNode:
			*dst = appendLiteral(nil, n)
		}
	})
}

func base64Payload(dst *[]byte) shape {
	return scalar(anyText, "bytes in base64", func(text string) bool {
		var err error
		*dst, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return err == nil
	})
}

// expected is a payload that is compared byte for byte, unless it is a mapping or list.
func expected(dst **script.Value, structured script.Match) shape {
	return reader(func(n *node) {
		value := new(script.Value)
		if payload(&value.Bytes).read(n); n.kind == mappingNode || n.kind == listNode {
			value.Match = structured
		}
		*dst = value
	})
}

func headers(dst *[]record.Header) shape {
	return mapOf("a mapping from names to text", func() shape {
		return reader(func(n *node) {
			header := record.Header{Key: n.name}
			payload(&header.Value).read(n)
			*dst = append(*dst, header)
		})
	})
}
