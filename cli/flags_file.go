package cli

import (
	"cmp"

	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
)

// load compiles the topology that -f names.
func (a *app) load() (*plan.Plan, error) { return a.loadWith(topology.Options{}) }

func (a *app) loadWith(options topology.Options) (*plan.Plan, error) {
	options.Handlers = a.handlers
	return topology.Load(a.file, options)
}

// loadStages is load for the commands that cover every stage, unless --stage names one.
func (a *app) loadStages(name string) (*plan.Plan, []*plan.Stage, error) {
	p, err := a.load()
	if err != nil {
		return nil, nil, err
	}
	stages, err := namedOrAll(p, name)
	return p, stages, err
}

// pickStage returns the stage that --stage names, or the first if it was not given.
func pickStage(p *plan.Plan, name string) (*plan.Stage, error) {
	stage, err := p.Stage(cmp.Or(name, p.Stages[0].Name))
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return stage, nil
}

// namedOrAll returns the stage that --stage names, or all stages if it was not given.
func namedOrAll(p *plan.Plan, name string) ([]*plan.Stage, error) {
	if name == "" {
		return p.Stages, nil
	}
	stage, err := pickStage(p, name)
	return []*plan.Stage{stage}, err
}
