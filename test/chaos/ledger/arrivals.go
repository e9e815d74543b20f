package ledger

import "math/rand/v2"

// Arrivals delivers events as a bad network would: 10% are held back for up to three turns of their
// short-lived neighbours, and 2% come again later.
type Arrivals struct {
	Events, Duplicates int // so far

	random *rand.Rand
	late   [][]int // a ring of the ids due at each coming turn
}

const longestDelay = 3 * briefAccounts * lastingShare / (lastingShare - 1)

// NewArrivals starts at id 0.
func NewArrivals(seed uint64) *Arrivals {
	return &Arrivals{random: rand.New(rand.NewPCG(seed, 0)), late: make([][]int, longestDelay)}
}

// Next makes one more event, and delivers those whose turn it is.
func (a *Arrivals) Next(deliver func(Event)) {
	id := a.Events
	a.Events++
	a.deliverTurn(id%longestDelay, deliver)
	if a.random.IntN(100) < 10 {
		a.postpone(id)
	} else {
		deliver(At(id))
	}
	if a.random.IntN(100) < 2 {
		a.Duplicates++
		a.postpone(id)
	}
}

// Flush delivers all that is held back.
func (a *Arrivals) Flush(deliver func(Event)) {
	for turn := range a.late {
		a.deliverTurn(turn, deliver)
	}
}

func (a *Arrivals) postpone(id int) {
	turn := a.random.IntN(longestDelay)
	a.late[turn] = append(a.late[turn], id)
}

func (a *Arrivals) deliverTurn(turn int, deliver func(Event)) {
	for _, id := range a.late[turn] {
		deliver(At(id))
	}
	a.late[turn] = a.late[turn][:0]
}
