package health

import (
	"fmt"
	"slices"
)

// Verdict is what findings add up to.
type Verdict struct {
	Level    Level  `json:"level"`
	Headline string `json:"headline"`
}

// LevelOf returns the level of the worst finding that concerns a stage.
func LevelOf(stage string, findings []Finding) (level Level) {
	for _, f := range findings {
		if f.Stage == stage || f.Stage == "" {
			level = max(level, f.Level)
		}
	}
	return level
}

// VerdictOn sums up the findings about some stages. The headline names the stages that are not fine.
func VerdictOn(stages []string, findings []Finding) Verdict {
	var v Verdict
	var troubled []string
	for _, stage := range stages {
		if level := LevelOf(stage, findings); level != Fine {
			v.Level, troubled = max(v.Level, level), append(troubled, stage)
		}
	}
	switch all := slices.IndexFunc(findings, func(f Finding) bool { return f.Stage == "" }); {
	case all >= 0:
		v.Headline = findings[all].Title
	case v.Level == Fine:
		v.Headline = "Everything is fine"
	case !slices.ContainsFunc(findings, func(f Finding) bool { return f.Level != Unknown }):
		v.Headline = "Not all is known about " + named("stage", troubled)
	case len(troubled) == 1:
		v.Headline = fmt.Sprintf("Stage %s needs attention", troubled[0])
	default:
		v.Headline = fmt.Sprintf("Stages %s need attention", listed(troubled))
	}
	return v
}
