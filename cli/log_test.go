package cli

import (
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

type lineChannel chan string

func (c lineChannel) Write(line []byte) (int, error) {
	c <- string(line)
	return len(line), nil
}

func TestAReplyThatOutrunsItsLengthIsNotLogged(t *testing.T) {
	defer log.SetOutput(log.Writer())
	defer slog.SetDefault(slog.Default())
	lines := make(lineChannel, 100)
	if err := (&app{stderr: lines, logLevel: "info", logFormat: "text"}).startLogging(); err != nil {
		t.Fatal(err)
	}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\ncard 4242")
			_ = conn.Close()
		}
	}))
	defer service.Close()
	reply, err := service.Client().Get(service.URL)
	if err != nil {
		t.Fatal(err)
	}
	_ = reply.Body.Close()
	select {
	case line := <-lines:
		if strings.Contains(line, "4242") || !strings.Contains(line, "Content-Length") {
			t.Errorf("the log has %s", line)
		}
	case <-time.After(time.Minute):
		t.Error("net/http logged nothing, so withoutReplies may be obsolete")
	}
}
