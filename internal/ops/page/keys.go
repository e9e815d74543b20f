package page

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

// ask puts a question to the stage that r's path names.
func (p *Page) ask(r *http.Request, question func(context.Context, *operate.Stage) error) error {
	for _, s := range p.stages {
		if s.plan.Name == r.PathValue("name") {
			return s.askInstances(r.Context(), question)
		}
	}
	return badRequest{fmt.Errorf("this instance runs no stage %q", r.PathValue("name"))}
}

type keyList struct {
	Keys []keyRow `json:"keys"`
	More bool     `json:"more"`
}

func (p *Page) keys(r *http.Request) (list keyList, err error) {
	reason, err := operate.ParseReason(r.URL.Query().Get("reason"))
	if err != nil {
		return list, badRequest{err}
	}
	err = p.ask(r, func(ctx context.Context, stage *operate.Stage) error {
		found, err := stage.FindKeys(ctx, operate.Filter{Reason: reason}, operate.Paging{Limit: listedKeys})
		list = keyList{Keys: []keyRow{}, More: found.Next != nil}
		for _, status := range found.Keys {
			list.Keys = append(list.Keys, rowOf(status, stage.Why(status)))
		}
		return err
	})
	return list, err
}

func (p *Page) key(r *http.Request) (view keyView, err error) {
	var key operate.Key
	if err := key.UnmarshalText([]byte(r.URL.Query().Get("key"))); err != nil {
		return view, badRequest{err}
	}
	cli := operate.Invocation{Program: "eosproc", File: p.options.File}
	if p.options.ManyStages {
		cli.Stage = r.PathValue("name")
	}
	err = p.ask(r, func(ctx context.Context, stage *operate.Stage) error {
		report, err := stage.Key(ctx, key, operate.KeyOptions{}, cli)
		view = viewOf(report, stage.Why(report.KeyStatus))
		return err
	})
	return view, err
}

// A key's status is put into words here and not in the browser, because JavaScript would round sequence numbers above 2⁵³.

// shownBytes is how much of a value or an error the page shows.
const shownBytes = 2000

type keyRow struct {
	Key   operate.Key `json:"key"`
	Task  int32       `json:"task"`
	Wait  stored.Wait `json:"wait"`
	Since time.Time   `json:"since,omitzero"`
	Held  int64       `json:"held"`
	Why   string      `json:"why"`
}

type keyView struct {
	keyRow
	Timeline []moment         `json:"timeline"`
	State    []string         `json:"state"`
	Next     []operate.Advice `json:"next"`
}

// moment is one entry of a timeline, which lists the key's records in order, and then what operators did.
// Its Kind is done, letter, gap, held or audit.
type moment struct {
	Kind   string    `json:"kind"`
	Time   time.Time `json:"time,omitzero"`
	Title  string    `json:"title"`
	Detail string    `json:"detail,omitempty"`
	Value  string    `json:"value,omitempty"`
}

func rowOf(s operate.KeyStatus, why string) keyRow {
	return keyRow{Key: s.Key, Task: s.Task, Wait: s.Wait, Since: s.Since, Held: s.Held, Why: clip(why)}
}

func clip(s string) string {
	if len(s) > shownBytes {
		return text(s[:shownBytes]) + "…"
	}
	return text(s)
}

func viewOf(s operate.KeyReport, why string) keyView {
	view := keyView{keyRow: rowOf(s.KeyStatus, why), Timeline: timeline(s.KeyStatus, why), State: []string{}, Next: s.Next}
	for _, a := range s.Audits {
		view.Timeline = append(view.Timeline, moment{Kind: "audit", Time: a.Time, Title: text(a.Action + " by " + a.By), Detail: clip(a.Result)})
	}
	for _, name := range slices.Sorted(maps.Keys(s.State)) {
		view.State = append(view.State, clip(name+" = "+string(s.State[name])))
	}
	return view
}

func timeline(s operate.KeyStatus, why string) []moment {
	moments := []moment{}
	if s.Position != "" {
		moments = append(moments, moment{Kind: "done", Title: "The newest event so far", Detail: "its position is " + clip(s.Position)})
	}
	if s.Expected != nil {
		moments = append(moments, moment{Kind: "done", Title: fmt.Sprintf("The key expects number %d next", *s.Expected)})
	}
	for _, l := range s.Letters {
		m := momentOf("letter", l.Record, fmt.Sprintf("became dead letter %s (%s)", l.ID, l.Reason))
		m.Time, m.Detail = l.Written, clip(l.Error)
		moments = append(moments, m)
	}
	gaps := s.Missing
	for i, r := range s.Records {
		for ; len(gaps) > 0 && r.Number != nil && gaps[0][0] < *r.Number; gaps = gaps[1:] {
			moments = append(moments, moment{Kind: "gap", Title: "Missing: " + operate.Numbers(gaps[0])})
		}
		m := momentOf("held", r, "is held")
		if i == 0 && s.Wait == stored.Retrying {
			m.Detail = clip(why)
		}
		moments = append(moments, m)
	}
	if more := s.Held - int64(len(s.Records)); more > 0 {
		moments = append(moments, moment{Kind: "held", Title: fmt.Sprintf("Further held records: %d", more)})
	}
	return moments
}

func momentOf(kind string, r operate.Record, fate string) moment {
	name := "A record"
	if r.Number != nil {
		name = fmt.Sprintf("Number %d", *r.Number)
	}
	return moment{Kind: kind, Time: r.Arrived, Title: name + " " + fate, Detail: "from " + r.Origin.String(), Value: clip(string(r.Bytes()))}
}
