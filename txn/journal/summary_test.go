package journal

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

// journalRig also sums up every record that it writes, as a reader from the start would.
type journalRig struct {
	*txntest.Rig
	t     *testing.T
	whole Summary
}

func newJournalRig(t *testing.T) *journalRig {
	j := &journalRig{Rig: txntest.New(t), t: t}
	j.add(AgreementKey, agreement(1, 0, "in"))
	return j
}

func agreement(format int, generation int64, source string) *Agreement {
	a := NewAgreement()
	a.Format, a.Generation, a.Homes, a.Starts[source] = format, generation, 1, []int64{generation}
	return a
}

func (j *journalRig) add(key string, content any) {
	value, err := json.Marshal(content)
	txntest.Must(j.t, err)
	j.Write(j.Rules.Journal(), []byte(key), value)
	txntest.Must(j.t, j.whole.Add([]byte(key), value))
}

func (j *journalRig) addAudits(count int) {
	audits := make([]*kgo.Record, count)
	for i := range audits {
		audits[i] = &kgo.Record{Topic: j.Rules.Journal(), Key: []byte(stored.AuditKey), Value: []byte("{}")}
	}
	txntest.Must(j.t, j.Client.ProduceSync(j.t.Context(), audits...).FirstErr())
}

func (j *journalRig) end() int64 {
	end, err := End(j.t.Context(), j.Stage)
	txntest.Must(j.t, err)
	return end
}

func (j *journalRig) mustReadAsWhole() {
	j.t.Helper()
	read, err := Read(j.t.Context(), j.Stage)
	txntest.Must(j.t, err)
	got, want := *read, *j.whole.Agreement()
	if !slices.Equal(got.Waived(), want.Waived()) {
		j.t.Fatalf("the waivers are %v, want %v", got.Waived(), want.Waived())
	}
	if got.History.waived, want.History.waived = nil, nil; !reflect.DeepEqual(got, want) {
		j.t.Fatalf("the agreement is\n%+v, want\n%+v", got, want)
	}
}

func TestNoReaderGoesBackBeyondTheLastSummary(t *testing.T) {
	j := newJournalRig(t)
	j.add(WaiverKey, Waiver{Inputs: []string{"in/0"}, Time: time.UnixMilli(5)})
	j.addAudits(20_000)
	txntest.Must(t, new(Summarizer).KeepUp(t.Context(), j.Stage))
	end := j.end()

	var first atomic.Int64
	first.Store(end)
	j.Broker.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range r.(*kmsg.FetchRequest).Topics {
			first.Store(min(first.Load(), topic.Partitions[0].FetchOffset))
		}
		return nil, nil, false
	})
	j.mustReadAsWhole()
	waived, err := Waived(nil).After(t.Context(), j.Stage, 0, end)
	if err != nil || len(waived) != 1 {
		t.Errorf("the clock's reader finds the waivers %v, %v", waived, err)
	}
	if _, err := ReadAndSummarize(t.Context(), j.Stage); err != nil || j.end() != end {
		t.Errorf("a start with nothing to sum up appended %d records: %v", j.end()-end, err)
	}
	if read := end - first.Load(); read == 0 || read > firstStretch {
		t.Errorf("the last %d offsets were read, want at most %d", read, firstStretch)
	}
}

// A summary is appended some time after it was made, so any record may come between, and an older one may come last.
func TestSummariesNeverChangeWhatTheJournalSays(t *testing.T) {
	j, random := newJournalRig(t), rand.New(rand.NewPCG(1, 2))
	var made []json.RawMessage
	for step := range int64(120) {
		switch input := string(rune('a' + random.IntN(3))); random.IntN(8) {
		case 0:
			j.add(AgreementKey, agreement(Format, step/30*30, input))
		case 1:
			j.add(WaiverKey, Waiver{Inputs: []string{input}, Time: time.UnixMilli(step), Ended: random.IntN(3) == 0})
		case 2:
			j.add(StepsKey, Steps{Steps: []core.OwningStep{{Name: input}}})
		case 3:
			j.add(UpgradeKey, Upgrade{Spellings: &Spellings{Count: step}})
		case 4:
			j.addAudits(random.IntN(2 * firstStretch))
		case 5:
			summary, unsummarized, err := read(t.Context(), j.Stage)
			txntest.Must(t, err)
			encoded, _ := json.Marshal(summary.record(unsummarized.To))
			made = append(made, encoded)
		default:
			if len(made) > 0 {
				j.add(SummaryKey, made[max(len(made)-1-random.IntN(2), 0)])
			}
		}
		j.mustReadAsWhole()
	}
}

func TestASummaryThatCannotBeRightIsPassedOver(t *testing.T) {
	j := newJournalRig(t)
	other := (*checkedAgreement)(agreement(Format, 9, "other"))
	for _, summary := range []any{
		summaryRecord{Next: 500, Agreement: other},
		summaryRecord{Next: 1, Agreement: other, Format: Format + 1},
		summaryRecord{Next: 1, Agreement: new(checkedAgreement)},
		summaryRecord{Next: 1},
		"text",
	} {
		j.add(SummaryKey, summary)
		j.mustReadAsWhole()
	}
}
