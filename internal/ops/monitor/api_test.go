package monitor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn"
)

// idleEngine owns no task, so a query that gets past the guard ends in 404.
type idleEngine struct{ fixedEngine }

func (idleEngine) MemberID(string) string { return "m-1" }
func (idleEngine) Inspect(context.Context, string, int32, func(*core.Inspector)) error {
	return txn.ErrNotRunning
}

func TestWhoMaySeeKeys(t *testing.T) {
	const admitted, denied = http.StatusNotFound, http.StatusUnauthorized
	const story = "/api/stages/s/tasks/0/story?key=a"
	guard, open := access.NewGuard("secret"), access.OpenGuard()
	for name, c := range map[string]struct {
		guard                     *access.Guard
		host, authorization, path string
		want                      int
	}{
		"loopback":                  {guard, "127.0.0.1:9464", "", story, denied},
		"an empty token":            {access.NewGuard(""), "localhost", "Bearer ", story, denied},
		"a wrong token":             {guard, "localhost", "Bearer secre", story, denied},
		"the token in the URL":      {guard, "localhost", "", story + "&token=secret", denied},
		"the token":                 {guard, "example.test", "Bearer secret", story, admitted},
		"the pass":                  {guard, "example.test", "Bearer " + guard.Pass(), story, admitted},
		"an earlier process's pass": {access.NewGuard("secret"), "localhost", "Bearer " + guard.Pass(), story, denied},
		"the pass is guarded":       {guard, "localhost", "", "/api/stages/s/pass", denied},
		"open on loopback":          {open, "[::1]:9464", "", story, admitted},
		"open, by a rebound name":   {open, "127.0.0.1.example.test:9464", "Bearer ", story, denied},
		"tasks show no keys":        {guard, "example.test", "", "/api/stages/s/tasks", http.StatusOK},
		"a story with no key":       {open, "localhost", "", "/api/stages/s/tasks/0/story", http.StatusBadRequest},
		"a cursor that is not one":  {open, "localhost", "", "/api/stages/s/tasks/0/waiters?after=x", http.StatusBadRequest},
	} {
		request, response := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set("Authorization", c.authorization)
		withAPI(http.NotFoundHandler(), idleEngine{}, c.guard).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: got %d, want %d", name, response.Code, c.want)
		}
	}
}
