package commit

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

func TestARecordThatItsRestampingMadeTooLargeIsFound(t *testing.T) {
	const limit = 2000
	p := newProducer(t, txntest.New(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "2000"})))
	r := &record.Record{Topic: "out", Timestamp: 1 << 40, Value: noise(limit - 90)}
	fitted := r.Fits(limit)
	if r.Restamp(time.Now().UnixMilli()); !fitted || r.Fits(limit) {
		t.Fatal("the restamping does not decide whether the record fits")
	}
	_, err := p.commit(t.Context(), slices.Values([]*record.Record{r}), nil)
	denial, found := errors.AsType[*Denial](p.sift(t.Context(), err))
	if !found || len(denial.Alone) != 1 || denial.Alone[0].Records[0].Timestamp != r.Timestamp {
		t.Errorf("the record was not found as it was sent, after: %v", err)
	}
}
