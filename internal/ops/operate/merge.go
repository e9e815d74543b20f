package operate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Paging picks one page of a list.
type Paging struct {
	After *Cursor
	// Limit is the most rows. Zero lists all.
	Limit int
	// Patience, if set, ends a search after about this long, even if the page is not full.
	Patience time.Duration
}

// Reach says how much of a list a page covers.
type Reach struct {
	// Next is nil on the last page.
	Next *Cursor `json:"next,omitempty"`
	// Partial means that Patience ran out before the page was full. The search goes on from Next.
	Partial bool `json:"partial,omitempty"`
	// Looked counts the entries that were looked at for this page, of Of in the whole list. A later page may look
	// at some of them again.
	Looked int64 `json:"-"`
	Of     int64 `json:"-"`
	// LeftOut lists the tasks that could not be asked under Options.InstancesOnly. WhyLeftOut is about the first.
	LeftOut    []int32 `json:"left_out,omitempty"`
	WhyLeftOut string  `json:"why_left_out,omitempty"`
}

// All the tasks share these bounds on what a merge reads ahead.
const (
	aheadRows  = 8000
	aheadBytes = 8 << 20
)

// merge makes one list of the sorted lists of all tasks.
//
// It works in rounds. Each asks the tasks whose rows are running out, all at once, and then gives out the rows up to
// the cursor of the task that has looked least far, since no earlier row can turn up any more. A task's first page is
// about twice its share of the page that is wanted, and each later one is twice as long. So many tasks cost neither
// a full page each nor a round each, and one task that holds all the oldest rows costs only a few rounds.
type merge struct {
	*survey
	Paging
	Reach
	lanes []*lane
	// mostRows bounds a task's page.
	mostRows int
	given    int
	last     Cursor
}

// lane is one task's part of the list.
type lane struct {
	task int32
	// query asks for the next page. Its After is how far the task has looked.
	query Query
	rows  []row
	// lastPage is the number of rows in the last page.
	lastPage   int
	ended      bool
	looked, of int64
	leftOut    error
}

// row holds a key or a dead letter.
type row struct {
	at     Cursor
	key    *KeyStatus
	letter *Letter
}

func (v *survey) merge(ctx context.Context, q Query, p Paging, each func(row) error) (Reach, error) {
	q.After = p.After
	tasks, err := v.tasksFor(ctx, q)
	if err = cmp.Or(q.check(), err); err != nil || len(tasks) == 0 {
		return Reach{}, err
	}
	m := merge{survey: v, Paging: p, mostRows: min(aheadRows/len(tasks)+2, cmp.Or(p.Limit, maxPage), maxPage)}
	q.Limit, q.Bytes = min(2*cmp.Or(p.Limit, maxPage)/len(tasks)+2, m.mostRows), aheadBytes/len(tasks)
	for _, task := range tasks {
		m.lanes = append(m.lanes, &lane{task: task, query: q})
	}
	err = m.run(ctx, each)
	return m.Reach, err
}

func (m *merge) run(ctx context.Context, each func(row) error) error {
	defer m.progress(listingPhase, 0, 0)
	for began := time.Now(); ; {
		if err := m.refill(ctx); err != nil {
			return err
		}
		m.tally()
		for _, r := range m.takeReady() {
			if m.full() {
				m.Next = &m.last
				return nil
			} else if err := each(r); err != nil {
				return err
			}
			m.given, m.last = m.given+1, r.at
		}
		if m.Next == nil || m.full() {
			return nil
		} else if m.Partial = m.Patience > 0 && time.Since(began) > m.Patience; m.Partial {
			return nil
		}
		m.progress(listingPhase, min(m.Looked, m.Of-1), m.Of)
	}
}

func (m *merge) full() bool { return m.Limit > 0 && m.given == m.Limit }

func (m *merge) refill(ctx context.Context) error {
	askers, ctx := errgroup.WithContext(ctx)
	askers.SetLimit(mostAsked)
	for _, l := range m.lanes {
		if !l.ended && len(l.rows) <= l.lastPage/2 {
			askers.Go(func() error { return m.fill(ctx, l) })
		}
	}
	return askers.Wait()
}

func (m *merge) fill(ctx context.Context, l *lane) error {
	a, err := m.askOnce(ctx, l.task, l.query)
	if errors.Is(err, ErrNeedsChangelog) {
		l.leftOut, err = err, nil
	}
	for _, status := range a.Waiters {
		l.rows = append(l.rows, row{at: waiterCursor(status.Since.UnixMilli(), []byte(status.Key)), key: &status})
	}
	for _, letter := range a.Letters {
		l.rows = append(l.rows, row{at: letterCursor(letter.Key.bytes(), letter.ID), letter: &letter})
	}
	l.lastPage, l.ended, l.looked, l.of = len(a.Waiters)+len(a.Letters), a.Next == nil, l.looked+a.Looked, a.Of
	l.query.After, l.query.Limit = a.Next, min(2*l.query.Limit, m.mostRows)
	return err
}

// tally sets Reach as far as all the tasks have looked.
func (m *merge) tally() {
	m.Reach = Reach{}
	for _, l := range m.lanes {
		m.Looked, m.Of = m.Looked+min(l.looked, l.of), m.Of+l.of
		if !l.ended && (m.Next == nil || *l.query.After < *m.Next) {
			m.Next = l.query.After
		}
		if l.leftOut != nil {
			m.LeftOut, m.WhyLeftOut = append(m.LeftOut, l.task), cmp.Or(m.WhyLeftOut, l.leftOut.Error())
		}
	}
}

// takeReady removes the rows up to Next from their lanes, and sorts them.
func (m *merge) takeReady() (ready []row) {
	for _, l := range m.lanes {
		n := 0
		for n < len(l.rows) && (m.Next == nil || l.rows[n].at <= *m.Next) {
			n++
		}
		ready = append(ready, l.rows[:n]...)
		l.rows = slices.Delete(l.rows, 0, n)
	}
	slices.SortFunc(ready, func(a, b row) int { return cmp.Compare(a.at, b.at) })
	return ready
}
