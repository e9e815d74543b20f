package operate

import (
	"context"
	"fmt"

	"github.com/eosproc/eosproc/processor/core"
)

// PlanClearing returns the orders that clear a key's position, or with no key, those of all keys.
func (s *Stage) PlanClearing(ctx context.Context, key *Key) (orders []Order, err error) {
	if s.stage.Rules.Order.Latest == nil {
		return nil, fmt.Errorf("stage %s does not use order.latest, so its keys have no positions to clear", s.Name())
	}
	if key != nil {
		story, err := s.Key(ctx, *key)
		if err != nil || story.Position == "" {
			return nil, err
		}
		return []Order{{Action: core.ClearPosition, Key: &story.Key, Position: story.Position, Outcome: Planned, task: story.Task}}, nil
	}
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	for task := range v.agreed.Homes {
		orders = append(orders, Order{Action: core.ClearPosition, Outcome: Planned, task: task})
	}
	return orders, nil
}
