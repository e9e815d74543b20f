package simulation

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// frame is a request or a reply as it is on the wire, with its length.
type frame []byte

func (f frame) kind() kmsg.Key { return kmsg.Key(binary.BigEndian.Uint16(f[4:])) }

func readFrame(conn net.Conn) (frame, error) {
	var length [4]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return nil, err
	}
	f := make(frame, 4+binary.BigEndian.Uint32(length[:]))
	copy(f, length[:])
	_, err := io.ReadFull(conn, f[4:])
	return f, err
}

// link is one connection of a process to a broker. Like a broker, it handles one request at a time, and
// what the client wrote before it hung up still arrives.
type link struct {
	*process
	address        string
	client, broker net.Conn
}

func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p.alive.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the process is dead")}
	}
	broker, err := p.network.DialContext(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	theirs, ours := net.Pipe()
	l := &link{process: p, address: address, client: ours, broker: broker}
	requests := make(chan frame, 64)
	go l.receive(requests)
	go l.serve(requests)
	return theirs, nil
}

func (l *link) receive(requests chan<- frame) {
	defer close(requests)
	defer context.AfterFunc(l.alive, func() { l.client.Close() })()
	for {
		request, err := readFrame(l.client)
		if err != nil {
			return
		}
		requests <- request
	}
}

func (l *link) serve(requests <-chan frame) {
	for request := range requests {
		if !l.carry(request) {
			break
		}
	}
	l.client.Close()
	l.broker.Close()
	for range requests {
	}
}

// carry takes a request to the broker and its reply back, and reports whether the connection lives on.
func (l *link) carry(request frame) bool {
	trap := l.sprungBy(request.kind())
	if trap != nil && !trap.afterwards && !trap.strike(l, request) {
		return false
	}
	if l.travel(request.kind()); l.alive.Err() != nil {
		return false
	}
	reply, err := l.exchange(l.broker, request)
	if err != nil || trap != nil && trap.afterwards && !trap.strike(l, request) {
		return false
	}
	l.awaitThaw(request.kind())
	_, err = l.client.Write(reply)
	return err == nil
}

var groupRequests = []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup, kmsg.SyncGroup}

func (l *link) travel(kind kmsg.Key) {
	l.awaitThaw(kind)
	l.mu.Lock()
	latency := l.latency.between(50*time.Microsecond, 2*time.Millisecond)
	l.mu.Unlock()
	time.Sleep(latency)
}

func (l *link) awaitThaw(kind kmsg.Key) {
	l.mu.Lock()
	until, onlyGroup := l.frozenUntil, l.onlyGroupFrozen
	l.mu.Unlock()
	if time.Now().Before(until) && (!onlyGroup || slices.Contains(groupRequests, kind)) {
		time.Sleep(time.Until(until))
	}
}

// exchange is where a request takes effect.
func (w *world) exchange(broker net.Conn, request frame) (frame, error) {
	if reply := w.epochs.fence(request); reply != nil {
		return reply, nil
	}
	if _, err := broker.Write(request); err != nil {
		return nil, err
	}
	reply, err := readFrame(broker)
	if err != nil {
		return nil, err
	}
	switch request.kind() {
	case kmsg.InitProducerID, kmsg.EndTxn:
		w.epochs.learn(request, reply)
	case kmsg.OffsetForLeaderEpoch:
		reply = w.mendEpochEnd(request, reply)
	case kmsg.Produce:
		select {
		case w.produced <- struct{}{}:
		default:
		}
	}
	return reply, nil
}

// deliverLater has a request arrive by itself: after a while or, worse, inside a later transaction.
func (l *link) deliverLater(request frame, t *trap) {
	l.stragglers.Go(func() {
		deadline := time.After(t.duration)
		for range t.produces {
			select {
			case <-l.produced:
				continue
			case <-deadline:
			}
			break
		}
		if broker, err := l.network.DialContext(context.Background(), "tcp", l.address); err == nil {
			defer broker.Close()
			l.log.Info("simulator: a straggler arrives", "request", request.kind().Name())
			_, _ = l.exchange(broker, request) // Nobody waits for the reply.
		}
	})
}
