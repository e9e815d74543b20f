package steps_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// service is a real HTTP server that keeps what it was sent.
type service struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

func serve(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body string)) *service {
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests, s.bodies = append(s.requests, r), append(s.bodies, string(body))
		s.mu.Unlock()
		if answer != nil {
			answer(w, r, string(body))
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) drive(t *testing.T, settings string) driver {
	t.Helper()
	return drive(t, s.Client().Transport, strings.ReplaceAll(settings, "HOST", s.Listener.Addr().String()))
}

func (s *service) seen() ([]*http.Request, []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests, s.bodies
}

func TestCallSendsTheValueAndBindsTheReply(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, map[string]string{`{"n": 1}`: "\ufeff{\"id\":1234567890123456789}\n", `{"n":2}`: `a "b"`}[body])
	})
	d := s.drive(t, `steps: [call: {url: "http://u:p%40@HOST", accept: [404], as: r}, map: {s: r.status, b: r.body}]`)
	d.send("k", `{"n": 1}`, `{"n":2}`, `{"n":3}`)
	d.expect("out", `{"n": 1,"s":404,"b":{"id":1234567890123456789}}`, `{"n":2,"s":404,"b":"a \"b\""}`, `{"n":3,"s":404,"b":null}`)
	requests, _ := s.seen()
	user, password, _ := requests[0].BasicAuth()
	if got := fmt.Sprintln(requests[0].Method, requests[0].Header.Get("Content-Type"), user, password); got != "POST application/json u p@\n" {
		t.Error(got)
	}
}

func TestCallEscapesValuesForTheirPlace(t *testing.T) {
	s := serve(t, nil)
	d := s.drive(t, `
steps:
- call:
    url: http://HOST/é x/{{ value.v }}/end?q={{ value.v }}&z=1
    headers: {X-V: "v={{ value.h }}", X-None: "{{ value.none }}"}
    body: {v: value.v}
    idempotency_key: key + "-" + value.v`)
	d.send("k", `{"v":"a/b?c#d&e=%","h":"ü"}`, `{"v":"a.."}`, `{"v":".."}`, `{"v":"."}`, `{"v":""}`, `{}`, `{"v":"a","h":"x\r\nEvil: 1"}`)
	d.expectLetters("another resource", "another resource", "null or empty", "null or empty", "control character in the header X-V")
	requests, bodies := s.seen()
	var got []string
	for _, r := range requests {
		got = append(got, r.RequestURI)
	}
	want := []string{"/%C3%A9%20x/a%2Fb%3Fc%23d&e=%25/end?q=a%2Fb%3Fc%23d%26e%3D%25&z=1", "/%C3%A9%20x/a../end?q=a..&z=1"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if got := fmt.Sprintln(requests[0].Header["X-V"], requests[0].Header["X-None"], requests[1].Header["Idempotency-Key"], bodies[1]); got != `[v=ü] [] [k-a..] {"v":"a.."}`+"\n" {
		t.Error(got)
	}
}

func TestCallRetriesOrRejectsByStatusAndShowsNoSecret(t *testing.T) {
	for reason, statuses := range map[string][]int{"exhausted": {401, 403, 407, 408, 409, 421, 425, 429, 500, 501, 503}, "rejected": {302, 307, 400, 404, 422}} {
		for _, status := range statuses {
			s := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
				w.Header().Set("Location", "/elsewhere")
				http.Error(w, r.RequestURI, status)
			})
			d := s.drive(t, "retry: [1s, 1s]\nsteps: [call: {url: 'http://u:secret@HOST/secret?secret', headers: {A: secret}}]")
			d.send("k", `{}`)
			d.must(d.Advance(time.Minute))
			d.expectLetters(fmt.Sprintf("%s: step call#1: %s answered %d", reason, s.URL, status))
			requests, _ := s.seen()
			first, last := requests[0].Header.Get("Idempotency-Key"), requests[len(requests)-1].Header.Get("Idempotency-Key")
			if want := map[string]int{"exhausted": 3, "rejected": 1}[reason]; len(requests) != want || first == "" || first != last {
				t.Errorf("status %d: %d requests, want %d; idempotency keys %q and %q", status, len(requests), want, first, last)
			}
			if strings.Contains(d.letters()[0], "secret") {
				t.Errorf("a secret shows in %s", d.letters()[0])
			}
		}
	}
}

func TestCallQuotesNoAnswerThatIsNotHTTP(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, answer := range []string{"secret", ok + "secret", ok + "Content-Length: secret", ok + "Transfer-Encoding: chunked\r\n\r\n0\r\nsecret"} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, answer+"\r\n\r\n")
				_ = conn.Close()
			}
		})
		d := s.drive(t, "retry: []\nsteps: [call: {url: 'http://HOST'}]")
		d.send("k", `{}`)
		if d.expectLetters("not valid HTTP"); strings.Contains(fmt.Sprint(d.letters()), "secret") {
			t.Errorf("the answer shows in %s", d.letters())
		}
	}
}

func TestCallHonoursRetryAfter(t *testing.T) {
	for header, want := range map[string][2]time.Duration{
		"120":         {2*time.Minute - time.Second, 2 * time.Minute},
		"99999999999": {time.Hour - time.Second, time.Hour},
		"soon":        {time.Second / 2, time.Second},
		time.Now().Add(30 * time.Minute).UTC().Format(http.TimeFormat): {20 * time.Minute, 30 * time.Minute},
	} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		d := s.drive(t, "retry: [1s]\nsteps: [call: {url: 'http://HOST'}]")
		d.send("k", `{}`)
		d.must(d.Advance(want[0]))
		d.expectLetters()
		d.must(d.Advance(want[1] - want[0]))
		d.expectLetters("exhausted")
	}
}

func TestAnyFailingStatusWithRetryAfterIsRetriedUnderItsKey(t *testing.T) {
	for _, status := range []int{307, 400, 404, 413} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
		})
		d := s.drive(t, "retry: [1s]\nsteps: [call: {url: 'http://HOST'}]")
		d.send("k", `{}`)
		d.must(d.Advance(time.Minute))
		d.expectLetters("exhausted")
		if outcome := d.Stage("s").Key("k").Letters[0].Record.Calls[0].Outcome.String(); outcome != "unknown" {
			t.Errorf("status %d: the outcome is %s, so a correction would get a new idempotency key", status, outcome)
		}
	}
}

func TestCallBoundsTheReplyInSizeAndTime(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
			return
		}
		_, _ = w.Write(make([]byte, 1<<20+1))
	})
	for settings, want := range map[string]string{"url: 'http://HOST'": "larger than 1 MiB", "url: 'http://HOST/slow', timeout: 50ms": "within 50ms"} {
		d := s.drive(t, "retry: []\nsteps: [call: {"+settings+"}]")
		d.send("k", `{}`)
		d.expectLetters(want)
	}
}
