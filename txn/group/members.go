// Package group is a stage's consumer group. The group only hands out task numbers and keeps a copy of the
// tasks' offsets: it fetches nothing, and no guarantee rests on it.
//
// membership.go is this process's place in the group, and is the file to read first. balancer.go shares out
// the tasks, members.go is how instances find each other through the group, and offsets.go reads and moves its offsets.
package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/txn/link"
)

// A member's client id is eosproc@HOST/HTTP-ADDRESS, so that commands can find a task's owner. It ends in
// /open if the member needs no token. That is told through Kafka, because anyone could answer at the address.
const clientPrefix, openSuffix = "eosproc@", "/open"

// Member is an instance, as a stage's group knows it.
type Member struct {
	ID   string `json:"member"`
	Host string `json:"host"`
	// HTTP is empty if the instance serves nothing.
	HTTP string `json:"http,omitempty"`
	// Tasks is empty during a rebalance.
	Tasks []int32 `json:"tasks"`
	// Open is set if the instance serves keys with no token.
	Open bool `json:"-"`

	instanceID, clientID string
}

// Members lists the instances in a stage's group.
func Members(ctx context.Context, stage *link.Stage) ([]Member, error) {
	name := stage.Rules.ID
	described, err := stage.Admin.DescribeGroups(ctx, name)
	if err = cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describing the group %s: %w", name, err)
	}
	members := []Member{}
	for _, m := range described[name].Members {
		members = append(members, memberIn(m))
	}
	return members, nil
}

func memberIn(described kadm.DescribedGroupMember) Member {
	m := Member{ID: described.MemberID, Host: strings.TrimPrefix(described.ClientHost, "/"), Tasks: []int32{}, clientID: described.ClientID}
	if place, ours := strings.CutPrefix(m.clientID, clientPrefix); ours {
		place, m.Open = strings.CutSuffix(place, openSuffix)
		m.Host, m.HTTP, _ = strings.Cut(place, "/")
	}
	if described.InstanceID != nil {
		m.instanceID = *described.InstanceID
	}
	if assigned, ok := described.Assigned.AsConsumer(); ok {
		for _, t := range assigned.Topics {
			m.Tasks = append(m.Tasks, t.Partitions...)
		}
		slices.Sort(m.Tasks)
		m.Tasks = slices.Compact(m.Tasks)
	}
	return m
}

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
