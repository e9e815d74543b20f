package operate

import (
	"context"
	"slices"

	"github.com/eosproc/eosproc/internal/trouble"
)

// Trouble is what one instance says holds the stage up.
type Trouble struct {
	trouble.Trouble
	Instance string `json:"instance"`
}

// troublesOf returns the troubles of all instances that could be asked, oldest first.
func troublesOf(instances []Instance) []Trouble {
	all := []Trouble{}
	for i := range instances {
		for _, t := range instances[i].troubles {
			all = append(all, Trouble{t, instances[i].String()})
		}
	}
	slices.SortStableFunc(all, func(a, b Trouble) int { return a.Since.Compare(b.Since) })
	return all
}

// withDetails asks for the troubles again, with the token. Without it, their summaries must do.
func (c *instanceClient) withDetails(ctx context.Context, in *Instance, open []trouble.Trouble) []trouble.Trouble {
	if len(open) == 0 {
		return nil
	}
	if a, err := c.getGuarded(ctx, in, "/troubles"); err == nil {
		return a.Troubles
	}
	return open
}

// Unasked reports that the task has an owner, but one that cannot be asked.
func (t Task) Unasked() bool { return t.Phase == assigned }
