package script

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/internal/yamlfile"
	"github.com/eosproc/eosproc/topology/plan"
)

// Load reads a file of test cases for the topology at topologyPath, and checks the topics and stages that they
// name. The error is always topology.Problems, of one of the two files.
func Load(path, topologyPath string, opts topology.Options) (*File, error) {
	source, err := yamlfile.Read(path)
	if err != nil {
		return nil, topology.Problems{{File: path, Message: "cannot read the cases: " + err.Error(), Suggestion: "write that file, or name another"}}
	}
	file := &setting.File{Name: path}
	root := yamlfile.Parse(file, yamlfile.Subject{Noun: "list of cases", Plural: "files", Needs: "cases"}, source)
	b := &builder{file: &File{Path: path, Env: readEnv(root.Get("env"), opts.Env)}, caseLines: map[string]int{}}
	if err := file.Err(); err != nil {
		return nil, err
	}
	opts.Env, opts.Offline = b.file.Env, true
	if b.plan, err = topology.Load(topologyPath, opts); err != nil {
		return nil, err
	}
	b.cases().Read(root)
	if err := file.Err(); err != nil {
		return nil, err
	}
	return b.file, nil
}

// readEnv returns a lookup that tries the variables under n first, and then fallback.
func readEnv(n *setting.Node, fallback func(string) (string, bool)) func(string) (string, bool) {
	if fallback == nil {
		fallback = os.LookupEnv
	}
	variables := map[string]string{}
	if n != nil && n.Is(setting.Mapping, "a mapping from variables to their values") {
		for _, child := range n.Children {
			variables[child.Name], _ = child.Text("a value")
		}
	}
	return func(name string) (string, bool) {
		if value, set := variables[name]; set {
			return value, true
		}
		return fallback(name)
	}
}

// builder fills in a script as its file is read.
type builder struct {
	plan *plan.Plan
	file *File
	// caseLines holds the line of each case, by its name.
	caseLines map[string]int
}

// reader is the shape of a setting that no editor needs a schema for.
func reader(read func(*setting.Node)) setting.Shape {
	return setting.Custom("", setting.AnyValue, read)
}

// each reads one item or a list of them, and appends them to dst.
func each[T any](dst *[]*T, item func(*T, *setting.Node) setting.Shape) setting.Shape {
	return reader(func(n *setting.Node) {
		for _, child := range n.OneOrMany() {
			value := new(T)
			item(value, child).Read(child)
			*dst = append(*dst, value)
		}
	})
}

// named is a name that must be one of names.
func named(dst *string, names []string) setting.Shape {
	return reader(func(n *setting.Node) {
		var ok bool
		if *dst, ok = n.Text("a name"); ok && !slices.Contains(names, *dst) {
			n.Invalid(n.Suggest(*dst, names))
		}
	})
}

func (b *builder) cases() setting.Shape {
	return yamlfile.Root(
		setting.Optional("env", reader(func(*setting.Node) {}), "Values for the topology's variables."),
		setting.Required("cases", setting.NonEmpty(each(&b.file.Cases, b.oneCase)), "A list of cases, each with a name and steps."),
	)
}

func (b *builder) oneCase(c *Case, at *setting.Node) setting.Shape {
	c.Line = at.At.Line
	before := len(at.File.Problems)
	return setting.Object(
		setting.Required("name", setting.Text("a name", &c.Name), "What the case shows."),
		setting.Required("steps", setting.NonEmpty(each(&c.Steps, b.step)), "A list of steps, such as send and expect."),
	).Then(func(n *setting.Node) {
		if len(n.File.Problems) == before && !slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.Expect != nil || s.Calls != nil }) {
			n.Problem("the case expects nothing", "add an expect step")
		}
		if line, taken := b.caseLines[c.Name]; taken && c.Name != "" {
			n.Problem(fmt.Sprintf("the case on line %d has the same name", line), "give each case its own name")
		}
		b.caseLines[c.Name] = c.Line
	})
}

func (b *builder) step(s *Step, at *setting.Node) setting.Shape {
	s.Line = at.At.Line
	restart := setting.Value("text", setting.AnyScalar, "true", func(text string) bool {
		s.Restart = true
		return strings.EqualFold(text, "true")
	})
	actions := []setting.Field{
		setting.Optional("send", setting.NonEmpty(each(&s.Send, b.input)), "Records to write to a source."),
		setting.Optional("advance", setting.Duration(&s.Advance), "How far to move the clock."),
		setting.Optional("restart", restart, "Forgets all but what was committed."),
		setting.Optional("stop", b.someStages(&s.Stop), "The stage whose outage begins, or true for all."),
		setting.Optional("start", b.someStages(&s.Start), "The stage whose outage ends, or true for all."),
		setting.Optional("pause", named(&s.Pause, b.sources()), "The source that is not read from now on."),
		setting.Optional("resume", named(&s.Resume, b.sources()), "The paused source whose backlog is read now."),
		setting.Optional("retry", b.command(&s.Retry, true), "The key that an operator retries."),
		setting.Optional("skip", b.command(&s.Skip, false), "The key that an operator skips."),
		setting.Optional("calls", setting.NonEmpty(each(&s.Calls, mockedCall)), "The next requests, and their replies."),
		setting.Optional("expect", b.expect(&s.Expect), "What must hold now."),
	}
	return setting.NonEmpty(setting.Object(actions...)).Then(func(n *setting.Node) { setting.OnlyOne(n, setting.Keys(actions)) })
}

// someStages is one stage's name, or true for all of them.
func (b *builder) someStages(dst *[]string) setting.Shape {
	return reader(func(n *setting.Node) {
		name, ok := n.Text("a stage's name, or true")
		switch *dst = b.stageNames(); {
		case slices.Contains(*dst, name):
			*dst = []string{name}
		case ok && !strings.EqualFold(name, "true"):
			n.Invalid(n.Suggest(name, append(b.stageNames(), "true")))
		}
	})
}

func (b *builder) sources() (sources []string) {
	for _, stage := range b.plan.Stages {
		sources = append(sources, stage.Sources...)
	}
	return sources
}

func (b *builder) input(r *record.Record, _ *setting.Node) setting.Shape {
	return setting.Object(
		setting.Optional("topic", named(&r.Topic, b.sources()), "The source. Default: the first stage's first."),
		setting.Optional("key", payload(&r.Key), "The Kafka key. Default: null."),
		setting.Optional("value", payload(&r.Value), "The value."),
		setting.Optional("base64", base64Payload(&r.Value), "A binary value."),
		setting.Optional("headers", headers(&r.Headers), "Names and their text."),
		setting.Optional("timestamp", timestamp(&r.Timestamp), "The record's time. Default: the clock's."),
	).Then(func(n *setting.Node) {
		setting.Exclusive(n, "value", "base64")
		if !n.Has("value", "base64") {
			n.Problem("the record has no value", "write {value: ...}, with null for a tombstone")
		}
	})
}

func timestamp(dst *int64) setting.Shape {
	return setting.Value("text", setting.AnyText, "epoch milliseconds, or a time with its zone such as 2026-01-31T08:00:00Z", func(text string) (ok bool) {
		var at time.Time
		at, ok = setting.ParseTime(text)
		*dst = at.UnixMilli()
		return ok && *dst != 0
	})
}

// stage names a stage, by default the first.
func (b *builder) stage(dst *string) setting.Field {
	*dst = b.plan.Stages[0].Name
	return setting.Optional("stage", named(dst, b.stageNames()), "The stage. Default: the first.")
}

func (b *builder) stageNames() (names []string) {
	for _, stage := range b.plan.Stages {
		names = append(names, stage.Name)
	}
	return names
}

func (b *builder) command(dst **Command, corrects bool) setting.Shape {
	c := new(Command)
	fields := []setting.Field{setting.Required("key", verbatim(&c.Key), "The key that waits."), b.stage(&c.Stage)}
	if corrects {
		fields = append(fields,
			setting.Optional("value", payload(&c.Value), "A corrected value."),
			setting.Optional("new_key", setting.Text("a step's name", &c.NewKey), "The step whose call is made anew, under a new idempotency key."),
			setting.Optional("force", setting.Bool(&c.Force), "Also repeats a call that may have succeeded over 24 hours ago."))
	}
	return setting.Either(verbatim(&c.Key), setting.Mapping, setting.Object(fields...)).First(func(*setting.Node) { *dst = c })
}
