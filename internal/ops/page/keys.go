package page

import (
	"context"
	"fmt"
	"net/http"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

func (p *Page) stage(r *http.Request) (*watchedStage, error) {
	for _, s := range p.stages {
		if s.plan.Name == r.PathValue("name") {
			return s, nil
		}
	}
	return nil, badRequest{fmt.Errorf("this instance runs no stage %q", r.PathValue("name"))}
}

type keyList struct {
	Keys []keyRow `json:"keys"`
	More bool     `json:"more"`
}

func (p *Page) keys(r *http.Request) (list keyList, err error) {
	s, err := p.stage(r)
	if err != nil {
		return list, err
	}
	reason, err := operate.ParseReason(r.URL.Query().Get("reason"))
	if err != nil {
		return list, badRequest{err}
	}
	err = s.askInstances(r.Context(), func(ctx context.Context, stage *operate.Stage) error {
		found, err := stage.Keys(ctx, reason, nil, listedKeys)
		list = keyList{Keys: []keyRow{}, More: found.Next != nil}
		for _, status := range found.Keys {
			list.Keys = append(list.Keys, rowOf(status, stage.Why(status)))
		}
		return err
	})
	return list, err
}

func (p *Page) key(r *http.Request) (view keyView, err error) {
	s, err := p.stage(r)
	if err != nil {
		return view, err
	}
	var key operate.Key
	if err := key.UnmarshalText([]byte(r.URL.Query().Get("key"))); err != nil {
		return view, badRequest{err}
	}
	err = s.askInstances(r.Context(), func(ctx context.Context, stage *operate.Stage) error {
		report, err := stage.Key(ctx, key, p.invocation(s))
		view = viewOf(report, stage.Why(report.KeyStatus))
		return err
	})
	return view, err
}

func (p *Page) invocation(s *watchedStage) operate.Invocation {
	cli := operate.Invocation{Program: "eosproc", File: p.options.File}
	if p.options.ManyStages {
		cli.Stage = s.plan.Name
	}
	return cli
}
