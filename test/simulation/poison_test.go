package simulation

import (
	"fmt"
	"time"

	"github.com/eosproc/eosproc/test/simulation/model"
)

// crowd is enough keys to pass for an outage, and to reach every task.
const crowd = 12

// troubleTheService may begin an outage, or send a run of keys whose charges always fail. Either puts keys on the
// waitlists, where the round's faults, edits and resets then meet them.
func (r *shopRun) troubleTheService() {
	switch roll := r.weather.IntN(100); {
	case roll < 6:
		r.provider.goDown(r.weather.between(time.Second, 4*time.Second))
		r.orderForNewKeys(model.Accepts)
		r.count("a service is down", false)
	case roll < 10:
		r.orderForNewKeys(model.Fails)
		r.wasPoisoned = true
		r.count("a run of keys always fails", false)
	}
}

// endPoisoning sends the good keys that show the services to be up, without which the bad ones would rightly wait.
func (r *shopRun) endPoisoning() {
	if r.wasPoisoned {
		r.orderForNewKeys(model.Accepts)
	}
}

func (r *shopRun) orderForNewKeys(card model.Manner) {
	for range crowd {
		id := len(r.shop.Orders)
		o := model.Order{ID: id, Key: fmt.Sprint("crowd-", id), Number: 1, Amount: 1, Card: card, Address: model.Accepts}
		r.shop.Orders = append(r.shop.Orders, o)
		r.send(o)
	}
}
