package monitor

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/txn"
)

// idleEngine owns no task, so a query that gets past the guard ends in 404.
type idleEngine struct{ fixedEngine }

func (idleEngine) MemberID(string) string { return "m-1" }
func (idleEngine) Inspect(context.Context, string, int32, func(*processor.Processor)) error {
	return txn.ErrNotRunning
}

func TestWhoMaySeeKeys(t *testing.T) {
	const admitted, refused = http.StatusNotFound, http.StatusUnauthorized
	const story = "/api/stages/s/tasks/0/story?key=a"
	loopback, everywhere := &net.TCPAddr{IP: net.IPv6loopback, Port: 9464}, &net.TCPAddr{IP: net.IPv4zero, Port: 9464}
	for name, c := range map[string]struct {
		guard                     Guard
		host, authorization, path string
		want                      int
	}{
		"loopback":                 {Guard{loopback, ""}, "[::1]:9464", "", story, admitted},
		"localhost":                {Guard{loopback, "secret"}, "localhost:9464", "", story, admitted},
		"a rebound name":           {Guard{loopback, ""}, "127.0.0.1.example.test:9464", "", story, refused},
		"a proxy with the token":   {Guard{loopback, "secret"}, "example.test", "Bearer secret", story, admitted},
		"a forged host":            {Guard{everywhere, ""}, "127.0.0.1:9464", "", story, refused},
		"no token is set":          {Guard{everywhere, ""}, "example.test", "Bearer ", story, refused},
		"a wrong token":            {Guard{everywhere, "secret"}, "example.test", "Bearer secre", story, refused},
		"the token":                {Guard{everywhere, "secret"}, "example.test", "Bearer secret", story, admitted},
		"tasks show no keys":       {Guard{everywhere, "secret"}, "example.test", "", "/api/stages/s/tasks", http.StatusOK},
		"a story with no key":      {Guard{loopback, ""}, "localhost", "", "/api/stages/s/tasks/0/story", http.StatusBadRequest},
		"a cursor that is not one": {Guard{loopback, ""}, "localhost", "", "/api/stages/s/tasks/0/waiters?after=x", http.StatusBadRequest},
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
