package httpcall

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/turn"
)

// firewall is a listener that can forget its connections, which then swallow all that is sent on them.
type firewall struct {
	net.Listener
	accepted, forgotten atomic.Int64
	// used counts the forgotten connections on which more was sent.
	used atomic.Int64
}

type guarded struct {
	net.Conn
	wall   *firewall
	number int64
	once   sync.Once
}

func (f *firewall) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return &guarded{Conn: conn, wall: f, number: f.accepted.Add(1)}, err
}

func (g *guarded) Read(p []byte) (int, error) {
	for {
		n, err := g.Conn.Read(p)
		if err != nil || g.number > g.wall.forgotten.Load() {
			return n, err
		}
		if n > 100 { // Anything shorter is the end of a TLS session.
			g.once.Do(func() { g.wall.used.Add(1) })
		}
	}
}

func serve(t *testing.T, http2 bool, handle http.HandlerFunc) (*firewall, func(timeout time.Duration) result) {
	server := httptest.NewUnstartedServer(handle)
	wall := &firewall{Listener: server.Listener}
	server.Listener, server.EnableHTTP2 = wall, http2
	server.StartTLS()
	t.Cleanup(server.Close)
	pool := newPool(time.Minute)
	pool.TLSClientConfig, pool.HTTP2 = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone(), newPool(time.Second).HTTP2
	return wall, func(timeout time.Duration) result {
		request, _ := http.NewRequest(http.MethodPost, server.URL, nil)
		return (&Caller{Timeout: timeout, transport: pool}).send(t.Context(), request, new(turn.Tx))
	}
}

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	wall, call := serve(t, true, func(http.ResponseWriter, *http.Request) {})
	if err := call(time.Minute).Err; err != nil {
		t.Fatal(err)
	}
	wall.forgotten.Store(wall.accepted.Load())
	if lost := call(time.Minute); lost.Did != "been unreachable" {
		t.Errorf("the call on the silent connection ended with %v, and not with the connection", lost.Err)
	}
	if err := call(time.Minute).Err; err != nil {
		t.Error(err)
	}
}

func TestOneTimeoutReplacesAllSilentHTTP1Connections(t *testing.T) {
	t.Parallel()
	const connections = 4
	var arrived atomic.Int64
	all := make(chan struct{})
	wall, call := serve(t, false, func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) == connections {
			close(all)
		}
		<-all
	})
	var calling sync.WaitGroup
	for range connections {
		calling.Go(func() { call(time.Minute) })
	}
	calling.Wait()
	wall.forgotten.Store(wall.accepted.Load())
	for timeout := 100 * time.Millisecond; call(timeout).Err != nil; timeout *= 2 {
	}
	if used := wall.used.Load(); used > 1 {
		t.Errorf("calls went out on %d silent connections", used)
	}
}

func TestAMisdirectedCallIsRetriedOnANewConnection(t *testing.T) {
	t.Parallel()
	wall, call := serve(t, true, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusMisdirectedRequest) })
	for tries := 0; wall.accepted.Load() < 2; tries++ {
		if call(time.Minute); tries == 100 {
			t.Fatal("every call used the first connection")
		}
	}
}
