package group

import (
	"context"
	"net"
	"os"
	"time"
)

// advertise returns the client id to join with. Kafka keeps a static member's first client id for as long
// as it is in the group, so a predecessor that was killed at another address is removed first. If that fails,
// commands only read Kafka instead of asking this process.
func (m *Membership) advertise(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	host, _ := os.Hostname()
	clientID := clientPrefix + host + "/" + reachable(ctx, m.instance.HTTP, m.stage.Cluster.Brokers)
	if m.instance.Open {
		clientID += openSuffix
	}
	members, _ := Members(ctx, m.stage)
	for _, other := range members {
		if other.instanceID == m.instance.ID && other.clientID != clientID {
			_ = m.remove(ctx, other.ID)
		}
	}
	return clientID
}

// reachable names a listener on all interfaces by the one that leads to the brokers.
func reachable(ctx context.Context, listener string, brokers []string) string {
	host, port, err := net.SplitHostPort(listener)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return listener
	}
	for _, broker := range brokers {
		// A UDP socket only picks a route. Nothing is sent.
		if route, err := new(net.Dialer).DialContext(ctx, "udp", broker); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			route.Close()
			return net.JoinHostPort(host, port)
		}
	}
	return net.JoinHostPort("127.0.0.1", port)
}
