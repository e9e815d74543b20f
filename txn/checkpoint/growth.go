package checkpoint

import (
	"time"

	"github.com/eosproc/eosproc/processor/order"
)

// producersLearn is how long producers may go on with an old partition count. Java's client and librdkafka
// ask for it every 5 minutes, and sarama every 10.
const producersLearn = 15 * time.Minute

// Growth is what a task remembers of partitions being added to its sources; see order.Growth.
type Growth struct {
	// Partitions is the sum over all the sources that have grown.
	Partitions int32 `json:"partitions"`
	// Settles is when every producer will have learned of the growth. It is zero after a reset, so that
	// the records that are read again are merged again.
	Settles int64 `json:"settles"`
	// Repeated is set once the sources have grown more than once.
	Repeated bool `json:"repeated,omitempty"`
}

// Note takes the sources' growths as they are now. It must assume that one that is new to the task has just happened.
func (g *Growth) Note(growths []order.Growth, now time.Time) {
	partitions := int32(0)
	for _, grown := range growths {
		partitions += grown.To
	}
	switch grew := partitions > g.Partitions; {
	case partitions == 0 && g.Settles == 0: // Any earlier growth was of a topic that has been replaced.
		*g = Growth{}
	case grew || g.Settles == 0:
		*g = Growth{Partitions: partitions, Settles: now.Add(producersLearn).UnixMilli(), Repeated: g.Repeated || grew && g.Partitions > 0}
	}
}
