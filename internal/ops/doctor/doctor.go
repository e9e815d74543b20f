package doctor

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/topology/plan"
)

// patience bounds each part of an examination, so that a broker that is down cannot hold up the others.
const patience = 30 * time.Second

// exam is one run of the checks.
type exam struct {
	Report
	plan   *plan.Plan
	client *kgo.Client
	admin  *kadm.Client
	cluster
}

// Examine makes every check. It fails only if the cluster cannot be described at all.
func Examine(ctx context.Context, p *plan.Plan) (*Report, error) {
	return examine(ctx, p, (*exam).checkSettings, (*exam).checkAccess, (*exam).checkSources, (*exam).checkOpenTransactions)
}

// Warn makes the checks that need only settings and metadata, and logs each finding.
func Warn(ctx context.Context, p *plan.Plan, log *slog.Logger) {
	report, err := examine(ctx, p, (*exam).checkSettings)
	if err != nil {
		if ctx.Err() == nil {
			log.Warn("the cluster could not be checked; run `eosproc doctor`", "error", err)
		}
		return
	}
	for _, f := range report.Findings {
		log.Warn(f.Problem, "check", f.Check, "of", strings.Join(f.Subjects, ", "), "see", "eosproc doctor")
	}
}

func examine(ctx context.Context, p *plan.Plan, parts ...func(*exam, context.Context)) (*Report, error) {
	client, err := kafka.Connect(ctx, p.Cluster, kgo.RetryTimeout(5*time.Second))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	e := &exam{Report: Report{Findings: []Finding{}, NotChecked: []Omission{}}, plan: p, client: client, admin: kadm.NewClient(client)}
	if err := e.describe(ctx); err != nil {
		return nil, err
	}
	for _, part := range parts {
		bounded, cancel := context.WithTimeout(ctx, patience)
		part(e, bounded)
		cancel()
	}
	e.conclude()
	return &e.Report, ctx.Err()
}

func (e *exam) checkSettings(ctx context.Context) {
	e.checkProtocol(ctx)
	e.checkBrokerLimits(ctx)
	e.confirmDefaultReplicas(ctx)
	e.checkDurability()
	for _, stage := range e.plan.Stages {
		e.checkTopics(stage)
	}
}
