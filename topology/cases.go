package topology

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/topology/script"
)

// LoadCases reads a file of test cases for the topology at topologyPath, and checks the topics and
// stages that they name. The error is always Problems, of one of the two files. docs/testing.md is the
// reference for the file.
func LoadCases(path, topologyPath string, opts Options) (*script.File, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, Problems{{File: path, Message: "cannot read the cases: " + err.Error(), Suggestion: "write that file, or name another"}}
	}
	doc := &document{name: path, kind: casesFile}
	b := &casesBuilder{file: &script.File{Path: path}, names: map[string]int{}}
	root := doc.parse(source)
	if root == nil {
		return nil, doc.problems.sorted()
	}
	b.file.Env = readEnv(root.get("env"), opts.Env)
	if len(doc.problems) > 0 {
		return nil, doc.problems.sorted()
	}
	opts.Env, opts.Offline = b.file.Env, true
	if b.plan, err = Load(topologyPath, opts); err != nil {
		return nil, err
	}
	if b.cases().read(root); len(doc.problems) > 0 {
		return nil, doc.problems.sorted()
	}
	return b.file, nil
}

func readEnv(n *node, fallback func(string) (string, bool)) func(string) (string, bool) {
	if fallback == nil {
		fallback = os.LookupEnv
	}
	variables := map[string]string{}
	if n != nil && n.is(mappingNode, "a mapping from variables to their values") {
		for _, child := range n.children {
			variables[child.name], _ = child.text("a value")
		}
	}
	return func(name string) (string, bool) {
		if value, set := variables[name]; set {
			return value, true
		}
		return fallback(name)
	}
}

// casesBuilder fills in a script as its file is read.
type casesBuilder struct {
	plan  *plan.Plan
	file  *script.File
	names map[string]int // the line of each case
}

// reader is the shape of a setting that no editor needs a schema for.
func reader(read func(*node)) shape { return shape{anyValue, read} }

// each reads one item or a list of them, and appends them to dst.
func each[T any](dst *[]*T, item func(*T, *node) shape) shape {
	return reader(func(n *node) {
		for _, child := range n.oneOrMany() {
			value := new(T)
			item(value, child).read(child)
			*dst = append(*dst, value)
		}
	})
}

// named is one of some names.
func named(dst *string, names []string) shape {
	return reader(func(n *node) {
		var ok bool
		if *dst, ok = n.text("a name"); ok && !slices.Contains(names, *dst) {
			n.invalid(n.choose(*dst, names))
		}
	})
}

func (b *casesBuilder) cases() shape {
	return object(
		optional("env", reader(func(*node) {}), "Values for the topology's variables."),
		required("cases", nonEmpty(each(&b.file.Cases, b.oneCase)), "A list of cases, each with a name and steps."),
	).first(dropAnchorKeys)
}

func (b *casesBuilder) oneCase(c *script.Case, at *node) shape {
	c.Line = at.at.line
	before := len(at.doc.problems)
	return object(
		required("name", nonBlank("a name", &c.Name), "What the case shows."),
		required("steps", nonEmpty(each(&c.Steps, b.step)), "A list of steps, such as send and expect."),
	).then(func(n *node) {
		if len(n.doc.problems) == before && !slices.ContainsFunc(c.Steps, func(s *script.Step) bool { return s.Expect != nil || s.Calls != nil }) {
			n.problem("the case expects nothing", "add an expect step")
		}
		if line, taken := b.names[c.Name]; taken && c.Name != "" {
			n.problem(fmt.Sprintf("the case on line %d has the same name", line), "give each case its own name")
		}
		b.names[c.Name] = c.Line
	})
}

func (b *casesBuilder) step(s *script.Step, at *node) shape {
	s.Line = at.at.line
	restart := scalar(anyScalar, "true", func(text string) bool {
		s.Restart = true
		return strings.EqualFold(text, "true")
	})
	actions := []field{
		optional("send", nonEmpty(each(&s.Send, b.input)), "Records to write to a source."),
		optional("advance", duration(&s.Advance), "How far to move the clock."),
		optional("restart", restart, "Forgets all but what was committed."),
		optional("stop", b.someStages(&s.Stop), "The stage whose outage begins, or true for all."),
		optional("start", b.someStages(&s.Start), "The stage whose outage ends, or true for all."),
		optional("pause", named(&s.Pause, b.sources()), "The source that is not read from now on."),
		optional("resume", named(&s.Resume, b.sources()), "The paused source whose backlog is read now."),
		optional("retry", b.command(&s.Retry, true), "The key that an operator retries."),
		optional("skip", b.command(&s.Skip, false), "The key that an operator skips."),
		optional("calls", nonEmpty(each(&s.Calls, mockedCall)), "The next requests, and their replies."),
		optional("expect", b.expect(&s.Expect), "What must hold now."),
	}
	keys := keysOf(actions)
	return nonEmpty(object(actions...)).then(func(n *node) {
		known := slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return !slices.Contains(keys, child.name) })
		if len(known) > 1 {
			known[1].keyProblem("one step cannot be both "+known[0].name+" and "+known[1].name, "start another step with a dash")
		}
	})
}

// someStages is one stage's name, or true for all of them.
func (b *casesBuilder) someStages(dst *[]string) shape {
	return reader(func(n *node) {
		name, ok := n.text("a stage's name, or true")
		switch *dst = b.stageNames(); {
		case slices.Contains(*dst, name):
			*dst = []string{name}
		case ok && !strings.EqualFold(name, "true"):
			n.invalid(n.choose(name, append(b.stageNames(), "true")))
		}
	})
}

func (b *casesBuilder) sources() (sources []string) {
	for _, stage := range b.plan.Stages {
		sources = append(sources, stage.Sources...)
	}
	return sources
}

func (b *casesBuilder) input(r *record.Record, _ *node) shape {
	return object(
		optional("topic", named(&r.Topic, b.sources()), "The source. Default: the first stage's first."),
		optional("key", payload(&r.Key), "The Kafka key. Default: null."),
		optional("value", payload(&r.Value), "The value."),
		optional("base64", base64Payload(&r.Value), "A binary value."),
		optional("headers", headers(&r.Headers), "Names and their text."),
		optional("timestamp", timestamp(&r.Timestamp), "The record's time. Default: the clock's."),
	).then(func(n *node) {
		exclusive(n, "value", "base64")
		if n.get("value") == nil && n.get("base64") == nil {
			n.problem("the record has no value", "write {value: ...}, with null for a tombstone")
		}
	})
}

func timestamp(dst *int64) shape {
	return scalar(anyText, "epoch milliseconds, or a time with its zone such as 2026-01-31T08:00:00Z", func(text string) (ok bool) {
		var at time.Time
		at, ok = ParseTime(text)
		*dst = at.UnixMilli()
		return ok && *dst != 0
	})
}

// stage names a stage, by default the first.
func (b *casesBuilder) stage(dst *string) field {
	*dst = b.plan.Stages[0].Name
	return optional("stage", named(dst, b.stageNames()), "The stage. Default: the first.")
}

func (b *casesBuilder) stageNames() (names []string) {
	for _, stage := range b.plan.Stages {
		names = append(names, stage.Name)
	}
	return names
}

func (b *casesBuilder) command(dst **script.Command, corrects bool) shape {
	c := new(script.Command)
	fields := []field{required("key", verbatim(&c.Key), "The key that waits."), b.stage(&c.Stage)}
	if corrects {
		fields = append(fields,
			optional("value", payload(&c.Value), "A corrected value."),
			optional("new_key", nonBlank("a step's name", &c.NewKey), "The step whose call is made anew, under a new idempotency key."),
			optional("force", boolean(&c.Force), "Also repeats a call that may have succeeded over 24 hours ago."))
	}
	return either(verbatim(&c.Key), mappingNode, object(fields...)).first(func(*node) { *dst = c })
}
