package journal

import (
	"github.com/eosproc/eosproc/internal/offsets"
)

// Withholding keeps a reset from feeding a stage the same outputs twice: records that had their turn
// before it write nothing more to the topics that the topology's own stages read. What they wrote the
// first time stays there, in its place among the other records.
//
// The other way is to mark outputs, pass over the old ones and write them anew. But then a ledger's
// credits come after all that was once paid from them, and those payments are declined. It would also
// need the later stages stopped and reset, and would repeat their calls under new idempotency keys.
type Withholding struct {
	Topics []string        `json:"topics"`
	Done   []offsets.Range `json:"done"`
	// Logic is the plan.Stage.Logic of the topology that the reset was planned with.
	Logic string `json:"logic"`
}
