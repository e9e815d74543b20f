package calls

import (
	"strings"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// InferForRetry gives notes to a record that format 1 left waiting for a retry. Format 1 kept no notes, but the
// record's error names the step that failed, so the calls before that one succeeded.
func (n *Notes) InferForRetry(key []byte, e *stored.Event, problem string) {
	n.infer(key, e, problem, nil)
}

// InferForLetter does the same for a dead letter.
func (n *Notes) InferForLetter(key []byte, l *stored.Letter) {
	if l.Admitted && l.Reason != stored.Conflict { // No step causes a conflict.
		n.infer(key, &l.Event, l.Problem, l)
	}
}

func (n *Notes) infer(key []byte, e *stored.Event, problem string, l *stored.Letter) {
	if !e.Format1 || len(e.Calls) > 0 || e.Kind != stored.Ordinary {
		return
	}
	for _, step := range n.Steps {
		failed := strings.HasPrefix(problem, "step "+step.Name+": ")
		if step.MayCall {
			c := stored.CallNote{Step: step.Name, Outcome: stored.Unknown, Since: e.Arrived, Spent: !failed}
			if !step.OwnKey {
				c.Key = n.firstKey(step.Name, key, e)
			}
			if failed && l != nil && l.Reason == stored.Rejected {
				if c.Spent = !n.surelyDeclined(l); !c.Spent {
					c.Outcome = stored.Declined
				}
			}
			e.SetNote(c)
		}
		if failed {
			return
		}
	}
}

// surelyDeclined reports that the rejection in a letter of format 1 was the service's answer to the request. It may
// instead be an answer to the key: if a call timed out, an operator corrected the record, and the key stayed the same.
func (n *Notes) surelyDeclined(l *stored.Letter) bool {
	const tooSoonToCorrect = 5 * time.Second
	if strings.Contains(l.Problem, " took the call, ") {
		return false
	}
	return n.keysHoldIdentity(&l.Event) && n.Order.Identity == nil || l.Written-l.Event.Arrived < tooSoonToCorrect.Milliseconds()
}
