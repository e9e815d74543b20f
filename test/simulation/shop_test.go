package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/test/simulation/model"
)

// The stage books reads what the stage named stage has shipped.
const (
	booksGroup  = "sim.books"
	booksSource = "shipped"
)

// shopping is what a seed fixes for the play effects, beside its scenario.
type shopping struct {
	Keys []string
	// Counts are the source's partition counts, from the first to the last.
	Counts []int32
	// GrowsUnseen puts every growth in one outage of the stage.
	GrowsUnseen bool
	KeepsBooks  bool
}

func newShopping(d dice) (scenario, shopping) {
	c := newScenario(d)
	s := shopping{GrowsUnseen: d.percent(30), KeepsBooks: d.percent(40)}
	c.Bulky, c.Rule = false, pick(d, model.Sequence, model.Sequence, model.Arrival, model.Arrival, model.Arrival, model.Latest)
	c.Scatters = c.Scatters && c.Rule == model.Sequence
	s.Counts = pick(d, [][]int32{{c.Partitions}, {1, 2, 3}, {2, 3, 4}, {2, 3, 4}, {2, 3, 4, 5}, {2, 3, 4, 5}, {2, 4, 5}, {3, 4, 6}}...)
	c.Partitions = s.Counts[0]
	for len(s.Keys) < keyCount {
		key := fmt.Sprintf("key-%d", d.IntN(1000))
		if !slices.Contains(s.Keys, key) && (!s.GrowsUnseen || !s.passesForOneGrowth(key)) {
			s.Keys = append(s.Keys, key)
		}
	}
	return c, s
}

// passesForOneGrowth reports that a key visits its last partition, and then returns to its first. A stage
// that saw none of those growths finds the same records as after a single one with skewed timestamps.
func (s shopping) passesForOneGrowth(key string) bool {
	var path []int32
	for _, count := range s.Counts {
		path = append(path, hash(key, count))
	}
	first, last := path[0], path[len(path)-1]
	return first != last && slices.Contains(path[slices.Index(path, last):], first)
}

// edition is one version of the topology file.
type edition struct {
	// Named keeps the calls' first names, as an edit that moves them must.
	Named bool
	// NotifiesAt is the place of a third call among the other two, counted from 1. Zero leaves it out.
	NotifiesAt int
	Token      int
}

// stepNames holds the names that the first edition gives its calls.
var stepNames = map[string]string{model.Charge: "call#1", model.Ship: "call#2", "notify": "notify"}

func (e edition) call(service, body string) string {
	text := fmt.Sprintf(`call: {url: "http://%s.invalid", as: %[1]s, timeout: 200ms, headers: {Authorization: "%d"}, body: {order: value.id, %s}}`, service, e.Token, body)
	if e.Named {
		text += fmt.Sprintf(", name: %q", stepNames[service])
	}
	return "{" + text + "}"
}

const shopStage = `
  - name: stage
    source: {topic: events, start: earliest}
    key: value.key
    state: {count: 0}
    retry: [20ms, 300ms]
    commit_records: %d
    commit_interval: %s
    steps: [%s, {set: {count: state.count + 1}}]
    sinks:
      - {topic: all, headers: {count: state.count, charged: charge.body.effect, shipped: ship.body.effect}}`

const booksStage = `
      - {topic: shipped}
  - name: books
    source: {topic: shipped}
    sinks: [{topic: booked}]`

func (s shopping) stages(c scenario, e edition) string {
	calls := []string{e.call(model.Charge, "amount: value.amount, manner: value.card"), e.call(model.Ship, "manner: value.address")}
	if e.NotifiesAt > 0 {
		calls = slices.Insert(calls, e.NotifiesAt-1, e.call("notify", "amount: 0"))
	}
	text := fmt.Sprintf(shopStage, c.CommitRecords, c.CommitInterval, strings.Join(calls, ", "))
	if c.Rule != model.Arrival {
		text = strings.Replace(text, "key: value.key", fmt.Sprintf("key: value.key\n    order: {%s: value.number}", c.Rule), 1)
	}
	if s.KeepsBooks {
		text += booksStage
	}
	return text
}
