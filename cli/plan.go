package cli

import (
	"strings"

	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/topology"
)

// load compiles the topology that -f names.
func (a *app) load() (*plan.Plan, error) { return a.loadWith(topology.Options{}) }

func (a *app) loadWith(options topology.Options) (*plan.Plan, error) {
	options.Handlers = a.handlers
	return topology.Load(a.file, options)
}

// pickStage returns the stage that --stage names, or the first if it was not given.
func pickStage(p *plan.Plan, name string) (*plan.Stage, error) {
	var names []string
	for _, stage := range p.Stages {
		if name == "" || stage.Name == name {
			return stage, nil
		}
		names = append(names, stage.Name)
	}
	return nil, usageErrorf("topology %s has no stage %q; its stages are: %s", p.Name, name, strings.Join(names, ", "))
}
