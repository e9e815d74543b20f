package proxy

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Accepted is the answer to an EndTxn that took effect. Any other is the name of a Kafka error.
const Accepted = "NONE"

// Deliver sends a copy of a held EndTxn on a connection of its own, and returns the broker's answer,
// which the client never sees.
func (h *Held) Deliver(ctx context.Context) (answer string, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(h.frame); err != nil {
		return "", err
	}
	frame, err := readFrame(conn, nil)
	if err != nil {
		return "", err
	}
	header, response := kbin.Reader{Src: frame[sizeBytes:]}, kmsg.EndTxnResponse{Version: h.Version}
	if header.Int32(); response.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := response.ReadFrom(header.Src); err != nil {
		return "", err
	}
	if response.ErrorCode == 0 {
		return Accepted, nil
	}
	return kerr.TypedErrorForCode(response.ErrorCode).Message, nil
}

// IsTV2 reports that a held EndTxn is of the protocol in which every commit ends its producer epoch.
func (h *Held) IsTV2() bool { return h.Version >= 5 }

// Delay drops a held EndTxn's connection, and delivers the request in the middle of a later
// transaction, just before that one's request of the kind at. This is KAFKA-17754.
func (p *Proxy) Delay(ctx context.Context, end *Held, at kmsg.Key) (answer string, err error) {
	return p.deliverLate(ctx, end, at, end.Drop)
}

// Replay is Delay for a request that also arrives on time. Under TV1 the first reply is lost: no
// client of that protocol can guard against a copy of a request that it saw answered.
func (p *Proxy) Replay(ctx context.Context, end *Held, at kmsg.Key) (answer string, err error) {
	if end.IsTV2() {
		return p.deliverLate(ctx, end, at, end.Pass)
	}
	if _, err := end.Deliver(ctx); err != nil {
		end.Drop()
		return "", err
	}
	return p.Delay(ctx, end, at)
}

func (p *Proxy) deliverLate(ctx context.Context, end *Held, at kmsg.Key, letGo func()) (string, error) {
	trap := p.Arm(func(r Request) bool { return r.Transaction == end.Transaction && r.Key == at })
	letGo()
	next, err := trap.Wait(ctx)
	if err != nil {
		return "", err
	}
	defer next.Pass()
	return end.Deliver(ctx)
}
