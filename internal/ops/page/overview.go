package page

import (
	"net/http"
	"slices"
	"sync"
)

// overview holds names and counts, and nothing from a record.
type overview struct {
	Name   string          `json:"name"`
	Stages []stageOverview `json:"stages"`
}

type stageOverview struct {
	Name        string   `json:"name"`
	Sources     []string `json:"sources"`
	Order       string   `json:"order"`
	Steps       []string `json:"steps"`
	Sinks       []string `json:"sinks"`
	DeadLetters string   `json:"dead_letters"`
	Status      sample   `json:"status"`
}

func (p *Page) overview(r *http.Request) (overview, error) {
	o := overview{Name: p.options.Plan.Name, Stages: make([]stageOverview, len(p.stages))}
	var wg sync.WaitGroup
	admitted := p.guard.Admits(r)
	for i, s := range p.stages {
		wg.Go(func() {
			status := s.sample(r.Context())
			if !admitted {
				status = status.withoutErrors()
			}
			o.Stages[i] = s.overview(status)
		})
	}
	wg.Wait()
	return o, nil
}

func (s *watchedStage) overview(status sample) stageOverview {
	rules := s.plan.Rules
	o := stageOverview{
		Name: s.plan.Name, Sources: s.plan.Sources, Order: rules.Order.Summary, Steps: []string{}, Sinks: []string{},
		DeadLetters: rules.DeadLetter.Topic, Status: status,
	}
	for _, step := range rules.Steps {
		o.Steps = append(o.Steps, text(step.Name))
	}
	for _, sink := range rules.AllSinks() {
		if !slices.Contains(o.Sinks, sink.Topic) {
			o.Sinks = append(o.Sinks, sink.Topic)
		}
	}
	return o
}
