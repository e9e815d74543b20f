// Package link joins a stage's plan to its cluster. The running stage and the commands that look at a stage
// from outside both hand a link.Stage to the other packages below txn.
package link

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/topology/plan"
)

// Stage is a planned stage, with the means to ask its cluster about it. Any goroutine may use it.
type Stage struct {
	*plan.Stage
	Cluster connection.Cluster
	// Client and Admin are shared, so they serve single requests only. They never fetch or join a group.
	Client *kgo.Client
	Admin  *kadm.Client
	Log    *slog.Logger
}

// New does no I/O. The caller keeps client open while the Stage is in use, and closes it afterwards.
func New(client *kgo.Client, cluster connection.Cluster, planned *plan.Stage, log *slog.Logger) *Stage {
	return &Stage{Stage: planned, Cluster: cluster, Client: client, Admin: kadm.NewClient(client), Log: log.With("stage", planned.Name)}
}
