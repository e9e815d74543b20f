package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/txn/limits"
)

func TestEveryKafkaErrorHasOneRow(t *testing.T) {
	rows := map[int16]int{}
	for _, row := range kafkaErrors {
		for _, e := range row.codes {
			rows[e.Code]++
		}
		if row.class.Stops() && row.class.Advice == "" {
			t.Errorf("%s stops work, and names no next step", row.codes[0].Message)
		}
	}
	for code := int16(-1); code < math.MaxInt16; code++ {
		if e := kerr.TypedErrorForCode(code); e != nil && e.Code == code && rows[code] != 1 {
			t.Errorf("%s is in %d rows", e.Message, rows[code])
		}
	}
}

func TestNoErrorLastsThatKafkaCallsRetriable(t *testing.T) {
	for _, row := range kafkaErrors {
		for _, e := range row.codes {
			if e.Retriable && row.class.Lasts {
				t.Errorf("%s lasts", e.Message)
			}
		}
	}
}

func TestAdviceNamesTheLimitsThatTheEngineHas(t *testing.T) {
	for err, limit := range map[error]int64{
		kerr.InvalidTransactionTimeout: limits.TransactionTimeout.Milliseconds(), kerr.InvalidSessionTimeout: limits.SessionTimeout.Milliseconds(),
	} {
		if advice := Of(err).Advice; !strings.Contains(advice, " "+strconv.FormatInt(limit, 10)+" ") {
			t.Errorf("%q does not name %d", advice, limit)
		}
	}
}

func TestExplainKeepsTheClassAndAdvisesOnce(t *testing.T) {
	denied := fmt.Errorf("writing to out/0: %w", kerr.TopicAuthorizationFailed)
	err := Explain(fmt.Errorf("task 1: %w", Explain(denied, "shop.pay")), "shop.pay")
	if Of(err) != Of(denied) || strings.Count(err.Error(), "start with shop.pay") != 1 {
		t.Errorf("%+v: %v", Of(err), err)
	}
}

func TestOnlyTheDisksErrorsBlameTheDisk(t *testing.T) {
	if class := Of(&fs.PathError{Op: "write", Err: syscall.ENOSPC}); class != diskFull {
		t.Errorf("a full disk is %+v", class)
	}
	if class := Of(&net.OpError{Op: "dial", Err: syscall.EPERM}); class != (Class{Scope: Task}) {
		t.Errorf("a firewall's EPERM is %+v", class)
	}
}

func TestAPanicStopsTheStageAndQuotesNoRecord(t *testing.T) {
	err := func() (err error) {
		defer Recover(&err)
		panic("card 4111")
	}()
	p, _ := errors.AsType[*Panic](err)
	if Of(err) != (Class{Scope: Stage, Lasts: true}) || strings.Contains(err.Error(), "4111") || !strings.Contains(p.Stack, t.Name()) {
		t.Errorf("%+v: %v", Of(err), err)
	}
}
