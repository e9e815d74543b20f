package page

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/ops/health"
	"github.com/eosproc/eosproc/internal/ops/operate"
)

// overviewPatience is how long a viewer waits for fresh figures before getting the last ones.
const overviewPatience = 500 * time.Millisecond

// overview is the whole topology at one moment. Without the token, it holds nothing from a record or an error.
type overview struct {
	Name string `json:"name"`
	// Now lets the browser tell ages, whatever its own clock says.
	Now time.Time `json:"now"`
	health.Verdict
	Findings []finding       `json:"findings"`
	Stages   []stageOverview `json:"stages"`
	Diagram  diagram         `json:"diagram"`
	// Locked says why the viewer may not see keys and records. It is empty if they may.
	Locked string `json:"locked,omitempty"`
}

type stageOverview struct {
	Name  string       `json:"name"`
	Order string       `json:"order"`
	Steps []string     `json:"steps"`
	Level health.Level `json:"level"`

	// Read is when the figures below were read. It is zero if there are none.
	Read      time.Time  `json:"read,omitzero"`
	Live      bool       `json:"live"`
	Sum       health.Sum `json:"sum"`
	Rates     *rates     `json:"rates,omitempty"`
	Instances int        `json:"instances"`
}

func (p *Page) overview(r *http.Request) (overview, error) {
	ctx, cancel := context.WithTimeout(r.Context(), overviewPatience)
	defer cancel()
	for _, s := range p.stages {
		s.startReading()
	}
	known := make([]knowledge, len(p.stages))
	for i, s := range p.stages {
		known[i] = s.look(ctx)
	}
	o := p.overviewOf(known, time.Now())
	if o.Locked = p.guard.Denial(r); o.Locked != "" {
		for i := range o.Findings {
			o.Findings[i].Detail = "" // An error can quote a login, an expression or a stored entry.
		}
	}
	return o, nil
}

// overviewOf takes what is known of each of the page's stages.
func (p *Page) overviewOf(known []knowledge, now time.Time) overview {
	o := overview{Name: p.options.Plan.Name, Now: now, Findings: []finding{}, Diagram: p.diagram}
	var names []string
	for i, s := range p.stages {
		names, o.Findings = append(names, s.plan.Name), append(o.Findings, known[i].judge(s.plan.Name, s.ownTroubles(), now)...)
	}
	o.Findings = sayOnce(sayOnce(o.Findings, kafkaSilent, len(names)), stillReading, len(names))
	slices.SortStableFunc(o.Findings, func(a, b finding) int { return cmp.Compare(urgency(b), urgency(a)) })
	var plain []health.Finding
	for i, f := range o.Findings {
		o.Findings[i].Why, o.Findings[i].Detail = clip(strings.TrimPrefix(f.Why, f.Title+": ")), lines(f.Detail)
		plain = append(plain, f.Finding)
	}
	o.Verdict = health.VerdictOn(names, plain)
	for i, s := range p.stages {
		o.Stages = append(o.Stages, s.overview(known[i], health.LevelOf(s.plan.Name, plain), now))
	}
	return o
}

// sayOnce makes one finding about the topology of a finding that every stage has.
func sayOnce(found []finding, id string, stages int) []finding {
	others := slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return f.ID == id })
	if len(found)-len(others) < stages {
		return found
	}
	first := found[slices.IndexFunc(found, func(f finding) bool { return f.ID == id })]
	first.Stage = ""
	return slices.Insert(others, 0, first)
}

// urgency puts what is live before what is old. What concerns a whole stage comes before what concerns some keys, so
// that keys which have been parked for days do not hide an instance that has just gone.
func urgency(f finding) (rank int) {
	if rank = int(f.Level); f.Level >= health.Unknown && f.Keys == "" {
		rank += 10
	}
	if f.Old {
		rank -= 100
	}
	return rank
}

func (s *watchedStage) ownTroubles() (own []operate.Trouble) {
	for _, t := range s.plan.Troubles.List() {
		own = append(own, operate.Trouble{Trouble: t, Instance: "the instance that serves this page"})
	}
	return own
}

func (s *watchedStage) overview(k knowledge, level health.Level, now time.Time) stageOverview {
	o := stageOverview{
		Name: s.plan.Name, Order: s.plan.Rules.Order.Summary, Steps: []string{}, Level: level,
		Read: k.read, Live: k.live(now), Sum: k.sum, Rates: k.rates, Instances: len(k.status.Instances),
	}
	for _, step := range s.plan.Rules.Steps {
		o.Steps = append(o.Steps, text(step.Name))
	}
	return o
}
