package jsondoc

import (
	"fmt"
	"testing"
)

func TestMemberOrdersKeepTheFirstOrderOfEachSetOfNames(t *testing.T) {
	orders := MemberOrders{}
	for _, key := range []string{`{"shop":"s", "id":{"z":1,"a":[{}]}}`, `{"id":1,"shop":"s"}`, `{"b":1,"a"`, `plain`, ``} {
		orders.Learn([]byte(key))
	}
	for name, want := range map[string]string{
		`{"id":7,"shop":"a,}"}`:              `{"shop":"a,}","id":7}`,
		`[1,{"a":[],"z":{"id":1,"shop":2}}]`: `[1,{"z":{"shop":2,"id":1},"a":[]}]`,
		`{"a":1,"b":2}`:                      `{"a":1,"b":2}`,
		`{"id":1,"shop":2,"x":3}`:            `{"id":1,"shop":2,"x":3}`,
		`{"id":1,"shop"`:                     `{"id":1,"shop"`,
		`7`:                                  `7`,
	} {
		if got := orders.Arrange([]byte(name)); string(got) != want {
			t.Errorf("%s is arranged as %s, want %s", name, got, want)
		}
	}
}

func TestMemberOrdersStopLearning(t *testing.T) {
	orders := MemberOrders{}
	for i := range 3000 {
		orders.Learn(fmt.Appendf(nil, `{"name-%d":1,"a":2}`, i))
	}
	if got := orders.bytes(); got > maxOrderBytes || got < maxOrderBytes/2 {
		t.Errorf("the orders hold %d bytes, want nearly %d", got, maxOrderBytes)
	}
}
