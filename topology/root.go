package topology

import (
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/topology/plan"
)

const (
	defaultStateDir = "data"
	defaultHTTP     = "127.0.0.1:9464"
	defaultMemory   = 1 << 30
	minMemory       = 128 << 20
	anchorKeyPrefix = "x-"
)

// builder fills in a plan as the file is read.
type builder struct {
	opts   Options
	dir    string // where relative paths start
	plan   *plan.Plan
	topics []topicUse
	stages map[string]*node // by name
}

// topicUse is a place where the file names a topic.
type topicUse struct {
	topic string
	at    *node
}

func newBuilder(dir string, opts Options) *builder {
	return &builder{opts: opts, dir: dir, stages: map[string]*node{}, plan: &plan.Plan{
		Cluster:  connection.Cluster{CreateTopics: true},
		StateDir: filepath.Join(dir, defaultStateDir),
		Memory:   defaultMemory,
		HTTP:     defaultHTTP,
	}}
}

func (b *builder) topology() shape {
	return object(
		required("name", kafkaName(&b.plan.Name),
			"The topology's name. Its groups, transactional ids and internal topics start with it."),
		required("kafka", b.cluster(), "The cluster to connect to, as {brokers: HOST:PORT}."),
		optional("state_dir", b.path(&b.plan.StateDir),
			"The folder for local state, relative to this file. Default: ./data."),
		optional("memory", b.memory(), "The memory budget of the whole process. Default: 1GiB. At least 128MiB."),
		optional("http", b.listenAddress(),
			"The address of the metrics, health checks and status page, or off. Default: "+defaultHTTP+"."),
		required("stages", nonEmpty(listOf("a list of stages, each starting with a dash", b.stage)),
			"A list of stages, each with a name, a source and sinks."),
	).first(dropAnchorKeys).then(b.checkTopics).then(func(*node) {
		linkStages(b.plan.Stages)
		findFedTopics(b.plan.Stages)
	}).with("patternProperties", schema{
		"^" + anchorKeyPrefix: schema{"description": "Ignored: a place for YAML anchors."},
	})
}

func dropAnchorKeys(n *node) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return strings.HasPrefix(child.name, anchorKeyPrefix) })
}

func (b *builder) path(dst *string) shape {
	return scalar(anyText, "a path", func(text string) bool {
		if *dst = text; text != "" && !filepath.IsAbs(text) {
			*dst = filepath.Join(b.dir, text)
		}
		return text != ""
	})
}

func (b *builder) memory() shape {
	return scalar(anyText, "a size of at least 128MiB, such as 512MB, 256Mi or 2GiB", func(text string) (ok bool) {
		b.plan.Memory, ok = ParseSize(text)
		return ok && b.plan.Memory >= minMemory
	})
}

func (b *builder) listenAddress() shape {
	want := "HOST:PORT such as " + defaultHTTP + ", :PORT for every interface, or off"
	return scalar(ofType("string", "boolean"), want, func(text string) bool {
		if strings.EqualFold(text, "off") || strings.EqualFold(text, "false") {
			b.plan.HTTP = ""
			return true
		}
		b.plan.HTTP = text
		return isHostPort(text)
	})
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@$(){}<>\"' \t\r\n") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

// topic is the name of a topic that must not be an internal one.
func (b *builder) topic(dst *string) shape {
	name := kafkaName(dst)
	return shape{name.schema, func(n *node) {
		name.read(n)
		b.topics = append(b.topics, topicUse{*dst, n})
	}}
}

func (b *builder) checkTopics(*node) {
	internal := map[string]bool{"__consumer_offsets": true, "__transaction_state": true}
	for _, stage := range b.plan.Stages {
		internal[stage.Rules.Changelog()], internal[stage.Rules.Inbox()], internal[stage.Rules.Journal()] = true, true, true
	}
	for _, use := range b.topics {
		if internal[use.topic] {
			use.at.problem(use.at.shown()+" is an internal topic", "name a topic of your own")
		}
	}
}
