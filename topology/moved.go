package topology

import (
	"time"

	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/topology/script"
)

// MOVED: use setting.ParseSize.
func ParseSize(text string) (int64, bool) { return setting.ParseSize(text) }

// MOVED: use setting.ParseTime.
func ParseTime(text string) (time.Time, bool) { return setting.ParseTime(text) }

// MOVED: use script.Load.
func LoadCases(path, topologyPath string, opts Options) (*script.File, error) {
	return script.Load(path, opts.Env, func(env script.Env) (*plan.Plan, error) {
		opts.Env, opts.Offline = env, true
		return Load(topologyPath, opts)
	})
}
