package page

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/ops/health"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

func running(stage string, tasks int32, read int64) operate.Status {
	s := operate.Status{Stage: stage, Homes: tasks, Instances: []operate.Instance{{}}}
	for i := range tasks {
		s.Tasks = append(s.Tasks, operate.Task{TaskStatus: txn.TaskStatus{Task: i, Phase: txn.Running}, Owner: "a"})
		s.Tasks[i].Totals.Read = read
	}
	return s
}

func (k knowledge) readAt(n int, s operate.Status) knowledge {
	return k.asking(second(n)).with(s, operate.Invocation{}, second(n))
}

func TestOnlyLiveFiguresAreFine(t *testing.T) {
	p := New(Options{Plan: &plan.Plan{}, Stages: stagesOf("in>A>mid mid>B>out")}, nil)
	old, fresh := knowledge{}.readAt(0, running("A", 1, 0)), knowledge{}.readAt(10, running("B", 1, 0))
	denied := fresh
	denied.failure, denied.failed = errors.New("denied"), second(10)
	deniedThenSilent := old.asking(second(2))
	deniedThenSilent.failure, deniedThenSilent.failed = denied.failure, second(1)
	for _, c := range []struct {
		a, b knowledge
		want health.Verdict
	}{
		{fresh, fresh, health.Verdict{Level: health.Fine, Headline: "Everything is fine"}},
		{knowledge{}.asking(second(10)), old.asking(second(10)), health.Verdict{Level: health.Unknown, Headline: "Reading the status"}},
		{old.asking(second(1)), old.asking(second(1)).asking(second(9)), health.Verdict{Level: health.Problem, Headline: "Kafka does not answer"}},
		{old.asking(second(1)), deniedThenSilent, health.Verdict{Level: health.Problem, Headline: "Kafka does not answer"}},
		{old.asking(second(1)), fresh, health.Verdict{Level: health.Problem, Headline: "Stage A needs attention"}},
		{fresh, denied, health.Verdict{Level: health.Unknown, Headline: "Not all is known about stage B"}},
	} {
		o := p.overviewOf([]knowledge{c.a, c.b}, second(10))
		if o.Verdict != c.want {
			t.Errorf("got %v, want %v", o.Verdict, c.want)
		}
		for _, s := range o.Stages {
			if s.Live != (s.Level == health.Fine) {
				t.Errorf("under %q, stage %s is %s, and live is %t", o.Headline, s.Name, s.Level, s.Live)
			}
		}
	}
}

func TestOwnTroublesShowWhileKafkaIsSilent(t *testing.T) {
	p := New(Options{Plan: &plan.Plan{}, Stages: stagesOf("in>A>out")}, nil)
	p.stages[0].plan.Troubles.Raise(trouble.Trouble{Place: trouble.OfStage(trouble.StageStopped)})
	parked := running("A", 1, 0)
	parked.Tasks[0].Stuck.Parked = 1
	found := p.overviewOf([]knowledge{knowledge{}.readAt(0, parked).asking(second(1))}, second(10)).Findings
	if len(found) != 3 || found[1].Title != "The stage has stopped" || found[1].Old || found[2].ID != "parked" || !found[2].Old {
		t.Errorf("want Kafka's silence, the stop, and then the parked key as old; got %+v", found)
	}
}

func TestNothingIsDerivedAcrossATimeWhenNobodyLooked(t *testing.T) {
	status := func(read int64) operate.Status {
		s := running("A", 2, read)
		s.Tasks[0].Totals.OpenLetters = 1
		return s
	}
	k := knowledge{}.readAt(0, status(0)).readAt(2, status(100))
	if k.rates.Read != 100 || !k.findings[0].Seen.Equal(second(0)) {
		t.Errorf("got the rates %v and the findings %+v", k.rates, k.findings)
	}
	if k = k.readAt(3600, status(200)); k.rates != nil || !k.findings[0].Seen.Equal(second(3600)) {
		t.Errorf("after an hour, got the rates %v and the findings %+v", k.rates, k.findings)
	}
}

func TestOneFailedTaskAmongAThousandComesFirst(t *testing.T) {
	tasks := running("A", 1000, 0).Tasks
	tasks[777].Phase, tasks[900].Lag = txn.BackingOff, 5
	if first := listTasks(tasks, "lag", 0); first.Tasks[0].Task != 777 || first.Tasks[1].Task != 900 || first.Next != "50" {
		t.Errorf("the first page starts with %+v, and leads to %q", first.Tasks[:2], first.Next)
	}
	if last := listTasks(tasks, "", 950); len(last.Tasks) != 50 || last.Tasks[49].Task != 999 || last.Next != "" {
		t.Errorf("the last page is %+v", last)
	}
}

func TestPolicyAllowsTheInlineScript(t *testing.T) {
	index, _ := assets.ReadFile("assets/index.html")
	sum := sha256.Sum256(regexp.MustCompile(`<script>(.*)</script>`).FindSubmatch(index)[1])
	if hash := "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"; !strings.Contains(policy, hash) {
		t.Errorf("put %s into the policy", hash)
	}
}
