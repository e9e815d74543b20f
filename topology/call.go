package topology

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/steps"
)

const defaultCallTimeout = 10 * time.Second

func (b *stepBuilder) call() shape {
	call := steps.Request{
		Timeout: defaultCallTimeout, As: "reply", Transport: b.opts.Transport, Logger: b.opts.Logger,
		NeverWait: b.opts.Offline && b.opts.Transport != nil,
	}
	return object(
		required("url", b.url(&call.URL), "The http or https address to POST to. Its path and query may hold {{ EXPR }}."),
		optional("headers", b.callHeaders(&call.Headers), "Request headers, as text that may hold {{ EXPR }}."),
		optional("body", b.tree(&call.Body), "An expression, or a mapping or list of them, sent as JSON. Default: the record's value."),
		optional("timeout", duration(&call.Timeout), "How long one request may take. Default: 10s."),
		optional("concurrency", integer(&b.step.Concurrency, 1, maxConcurrency), "How many keys of a task may call at once. Default: 64."),
		optional("idempotency_key", b.expression(&call.IdempotencyKey),
			"An expression for the Idempotency-Key header. Default: made from the stage, step, key and event."),
		optional("accept", either(status(&call.Accept), listNode, listOf("", func() shape { return status(&call.Accept) })),
			"The statuses beyond 2xx that count as success."),
		optional("as", replyName(&call.As), "The name under which later steps and sinks see the reply. Default: reply."),
	).first(func(n *node) {
		b.step.Concurrency, b.hasEffect = defaultConcurrency, true
		if b.firstCall == nil {
			b.firstCall = n
		}
	}).then(func(*node) {
		b.run, b.effects = steps.Call(call), core.Effects{CallsOut: true, OwnKey: call.IdempotencyKey != nil, Reply: call.As}
		b.readsValue = b.readsValue || usesValue(call.Body, call.IdempotencyKey)
	})
}

func (b *stepBuilder) template(text string) ([]expression.Part, error) {
	parts, err := b.compiler.Template(text, b.names)
	b.readsValue = b.readsValue || slices.ContainsFunc(parts, func(p expression.Part) bool { return usesValue(p.Program) })
	return parts, err
}

// parts reads text with {{ EXPR }} in it. The result is false after a problem.
func (b *stepBuilder) parts(n *node, want string) ([]expression.Part, bool) {
	before := len(n.doc.problems)
	parts := compileText(n, templateText, want, b.template)
	for _, part := range parts {
		if part.Program != nil && n.hasVariables() {
			part.Program.SetSource("an expression in " + n.name)
		}
	}
	return parts, n.kind == scalarNode && len(n.doc.problems) == before
}

func (b *stepBuilder) url(dst *steps.URL) shape {
	return shape{ofType("string"), func(n *node) {
		parts, ok := b.parts(n, "an http or https address, in single quotes if it starts with {{")
		if !ok {
			return
		}
		var err error
		if *dst, err = steps.NewURL(parts); err != nil {
			n.problem(splitAdvice(err))
		}
	}}
}

func (b *stepBuilder) callHeaders(dst *[]steps.Header) shape {
	seen := map[string]bool{}
	return mapOf("a mapping from header names to text", func() shape {
		return shape{anyScalar, func(n *node) {
			name := http.CanonicalHeaderKey(n.name)
			if seen[name] {
				n.keyProblem("the header "+quote(name)+" is given twice", "keep one: header names ignore case")
			}
			seen[name] = true
			var parts []expression.Part
			if steps.IsHeaderName(name) { // or else a message could show `Name:secret`
				parts, _ = b.parts(n, "text, in single quotes if it starts with {{")
			}
			header, err := steps.NewHeader(name, parts)
			if err != nil {
				n.keyProblem(splitAdvice(err))
			}
			*dst = append(*dst, header)
		}}
	})
}

func status(dst *[]int) shape {
	var code int
	setting := integer(&code, http.StatusOK, 599)
	return shape{setting.schema, func(n *node) {
		setting.read(n)
		*dst = append(*dst, code)
	}}
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	takenNames = []string{
		"key", "value", "headers", "timestamp", "topic", "partition", "offset", "state",
		"true", "false", "nil", "null", "not", "and", "or", "in", "let", "if", "else", "matches", "contains", "startsWith", "endsWith",
	}
)

func replyName(dst *string) shape {
	return scalar(ofType("string"), "a name of letters, digits and underscores that expressions do not use already", func(text string) bool {
		if !identifier.MatchString(text) || slices.Contains(takenNames, text) {
			return false
		}
		*dst = text
		return true
	})
}
