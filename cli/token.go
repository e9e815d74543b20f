package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/topology/plan"
)

func givenToken() string { return access.Given(os.LookupEnv) }

// operatorToken is the token that a command asks instances with, or empty. Only an instance makes one.
func (a *app) operatorToken(p *plan.Plan) string {
	if token := givenToken(); token != "" {
		return token
	}
	token, err := access.Kept(p.Name)
	if errors.Is(err, access.ErrUntrusted) || errors.Is(err, fs.ErrPermission) {
		printLine(a.stderr, "note: %v", err)
	}
	return token
}

// pageLink words the way to the status page of one of a stage's instances, or is empty if none serves it.
// Those who gave a token know it, and often run commands where the output is logged, so they get no pass.
func pageLink(ctx context.Context, stage *operate.Stage, instances []operate.Instance) string {
	var locked string
	// In this order, the stages of one process all get the same link.
	for _, in := range slices.SortedFunc(slices.Values(instances), func(a, b operate.Instance) int { return strings.Compare(a.HTTP, b.HTTP) }) {
		if in.Problem != "" {
			continue
		}
		link, err := stage.PageLink(ctx, &in, givenToken() == "")
		if err == nil {
			return link
		}
		locked = cmp.Or(locked, link+" (it will show no keys, because the instance gave no access: "+err.Error()+")")
	}
	return locked
}
