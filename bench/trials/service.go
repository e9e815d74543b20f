package trials

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/eosproc/eosproc/test/kit/apache"
)

// service is what a stage calls. It listens on loopback, on a port that stays free while it is closed.
type service struct {
	addr    string
	handler http.HandlerFunc
	server  *http.Server
}

func startService(handler http.HandlerFunc) (*service, error) {
	listener, err := apache.Listen(0)
	if err != nil {
		return nil, err
	}
	s := &service{addr: listener.Addr().String(), handler: handler}
	s.serve(listener)
	return s, nil
}

func (s *service) serve(listener net.Listener) {
	server := &http.Server{Handler: s.handler}
	s.server = server
	go func() { _ = server.Serve(listener) }() // It ends only when it is closed.
}

// close ends every connection, and has new ones refused.
func (s *service) close() { s.server.Close() }

func (s *service) reopen() error {
	listener, err := net.Listen("tcp", s.addr)
	if err == nil {
		s.serve(listener)
	}
	return err
}

// steps calls the service with the record's value, and with the further settings of the call. A record
// goes on only with the service's reply, so the check of the output proves that every call was made.
func (s *service) steps(settings string) string {
	return fmt.Sprintf(`steps: [{call: {url: "http://%s/{{ key }}", %s}}, {filter: reply.body.ok}]`, s.addr, settings)
}

// approval is a reply that lets a record go on. Its "ok" comes last, so that all of it has to be read.
func approval(note string) string { return `{"note":"` + note + `","ok":true}` }

// approvalOfSize is an approval of so many bytes.
func approvalOfSize(size int) string { return approval(strings.Repeat("x", size-len(approval("")))) }

// answering takes so long over each call, and then gives the reply.
func answering(after time.Duration, reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // A caller that has left needs no answer.
		time.Sleep(after)
		_, _ = io.WriteString(w, reply)
	}
}
