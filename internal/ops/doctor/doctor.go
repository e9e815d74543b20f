// Package doctor checks a cluster and a topology's topics against the promise. It changes nothing.
//
// Read Examine first. It describes the cluster once (cluster.go), and then runs each part of the examination, which
// is a type in a file of its own. A new check is a name in report.go, and a method of one of those parts.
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

// exam is what the parts of one examination share.
type exam struct {
	Report
	cluster
}

// part makes some of the checks. It reports what it could not check as an omission, and never fails.
type part interface{ run(context.Context) }

// settingParts need only settings and metadata. The brokers come first, as they give the default replicas.
func settingParts(e *exam) []part {
	return []part{brokerCheck{e}, durabilityCheck{e}, topicCheck{e}, memoryCheck{e}}
}

func allParts(e *exam) []part {
	return append(settingParts(e), accessCheck{e}, sourceCheck{e}, transactionCheck{e})
}

// Examine makes every check. It fails only if the cluster cannot be described at all.
func Examine(ctx context.Context, p *plan.Plan) (*Report, error) { return examine(ctx, p, allParts) }

// Warn makes the checks that need only settings and metadata, and logs each finding.
func Warn(ctx context.Context, p *plan.Plan, log *slog.Logger) {
	report, err := examine(ctx, p, settingParts)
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

func examine(ctx context.Context, p *plan.Plan, partsOf func(*exam) []part) (*Report, error) {
	client, err := kafka.Connect(ctx, p.Cluster, kgo.RetryTimeout(5*time.Second))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	e := &exam{Report: Report{Findings: []Finding{}, NotChecked: []Omission{}}, cluster: cluster{plan: p, client: client, admin: kadm.NewClient(client)}}
	if err := e.describe(ctx); err != nil {
		return nil, err
	}
	for _, part := range partsOf(e) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		part.run(bounded)
		cancel()
	}
	e.conclude()
	return &e.Report, ctx.Err()
}
