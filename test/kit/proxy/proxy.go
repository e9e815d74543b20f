// Package proxy stands between Kafka clients and brokers on loopback. It reads each request, so that a
// test can stop one at a chosen point of a transaction, and then lose it, delay it or send it again.
// Read proxy.go first, then trap.go.
package proxy

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"

	"github.com/eosproc/eosproc/test/kit/apache"
)

// Proxy forwards everything untouched until told otherwise. It is safe for concurrent use.
//
// A request first waits out every stall that matches it, and is then offered to the traps. A trap catches
// one request and is gone. Each connection handles one request at a time, so whatever follows a held
// request waits too, and no request overtakes another on its connection, just as with TCP.
type Proxy struct {
	ctx   context.Context
	close context.CancelFunc

	mu sync.Mutex
	// addrs has the addresses that were opened for each client.
	addrs  map[int][]string
	traps  []*Trap
	stalls []*stall
}

// Match picks requests. It must be quick.
type Match func(Request) bool

type stall struct {
	match Match
	over  chan struct{}
}

// New returns a proxy with no ports yet.
func New() *Proxy {
	p := &Proxy{addrs: map[int][]string{}}
	p.ctx, p.close = context.WithCancel(context.Background())
	return p
}

// Close ends every connection.
func (p *Proxy) Close() { p.close() }

// For returns an entry of apache.Options.Proxies, which opens ports for one client alone.
func (p *Proxy) For(client int) func(broker int, addr string) (string, error) {
	return func(broker int, addr string) (string, error) {
		listener, err := apache.Listen(0)
		if err != nil {
			return "", err
		}
		context.AfterFunc(p.ctx, func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go p.serve(conn, addr, Request{Client: client, Broker: broker, Key: Reply})
			}
		}()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.addrs[client] = append(p.addrs[client], listener.Addr().String())
		return listener.Addr().String(), nil
	}
}

// Addrs lists a client's bootstrap addresses.
func (p *Proxy) Addrs(client int) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.addrs[client])
}

// Stall holds back all that matches, and what follows it on its connection, until release is called.
// Then it all arrives, even from a client that has given up.
func (p *Proxy) Stall(match Match) (release func()) {
	s := &stall{match, make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls = append(p.stalls, s)
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stalls = slices.DeleteFunc(p.stalls, func(other *stall) bool { return other == s })
		close(s.over)
	})
}

func (p *Proxy) awaitStalls(r Request) {
	for p.ctx.Err() == nil {
		var over chan struct{}
		p.mu.Lock()
		if i := slices.IndexFunc(p.stalls, func(s *stall) bool { return s.match(r) }); i >= 0 {
			over = p.stalls[i].over
		}
		p.mu.Unlock()
		if over == nil {
			return
		}
		select {
		case <-over:
		case <-p.ctx.Done():
		}
	}
}

func (p *Proxy) serve(client net.Conn, addr string, route Request) {
	defer client.Close()
	broker, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer broker.Close()
	defer context.AfterFunc(p.ctx, func() { client.Close() })()
	go p.forwardReplies(broker, client, route)

	var frame []byte
	for in := bufio.NewReaderSize(client, 16<<10); ; {
		if frame, err = readFrame(in, frame); err != nil {
			return
		}
		request := route.describe(frame)
		p.awaitStalls(request)
		if !p.offer(request, addr, frame) {
			return
		}
		if _, err := broker.Write(frame); err != nil {
			return
		}
	}
}

func (p *Proxy) forwardReplies(broker, client net.Conn, route Request) {
	defer client.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := broker.Read(buffer)
		p.awaitStalls(route)
		if _, writeErr := client.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
