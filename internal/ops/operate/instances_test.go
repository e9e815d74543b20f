package operate

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/txn/group"
)

func TestAnotherProcessAtTheAddressLearnsNothing(t *testing.T) {
	const token, key, pass = "the-token", "the-key", "the-pass"
	answerAs := func(member string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(Answer{Member: member, Stage: "seq", Task: new(int32), Key: &KeyStatus{Key: key}, Pass: pass})
		}
	}
	for name, c := range map[string]struct {
		server http.Handler
		want   string
	}{
		"the member":                {access.NewGuard(token).Unseal(answerAs("m-1")), "<nil>"},
		"one that knows its id":     {answerAs("m-1"), "another process"},
		"a relay to another member": {access.NewGuard(token).Unseal(answerAs("m-2")), "another process"},
		"another token":             {access.NewGuard("other").Unseal(answerAs("m-1")), "another token"},
		"an older release":          {http.NotFoundHandler(), "older release"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if seen, _ := httputil.DumpRequest(r, true); strings.Contains(string(seen), token) || strings.Contains(string(seen), key) {
				t.Errorf("%s was sent %q", name, seen)
			}
			c.server.ServeHTTP(w, r)
		}))
		s := &Stage{http: newInstanceClient("seq", token)}
		in := &Instance{Member: group.Member{ID: "m-1", HTTP: server.Listener.Addr().String()}}
		if _, err := s.http.ask(t.Context(), in, 0, outlineOf(new(Key(key)))); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		if link, _ := s.PageLink(t.Context(), []Instance{*in}, true); strings.Contains(link, pass) != (name == "the member") {
			t.Errorf("%s: got the link %s", name, link)
		}
		server.Close()
	}
}
