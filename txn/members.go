package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A group member's client id is eosproc@HOST/HTTP-ADDRESS, so that commands can find a task's owner.
// It ends in /open if the member needs no token. Kafka says so, because anyone could answer at the address.
const clientPrefix, openSuffix = "eosproc@", "/open"

// Member is an instance, as a stage's group knows it.
type Member struct {
	ID    string  `json:"member"`
	Host  string  `json:"host"`
	HTTP  string  `json:"http,omitempty"` // empty if it serves nothing
	Tasks []int32 `json:"tasks"`          // empty during a rebalance
	Open  bool    `json:"-"`              // it serves keys with no token

	instance, client string
}

// MemberID is this process's present id in a stage's group, or empty.
func (e *Engine) MemberID(stage string) (id string) {
	for _, s := range e.stages {
		if group := s.group.Load(); s.plan.Name == stage && group != nil {
			id, _ = group.GroupMetadata()
		}
	}
	return id
}

func (s *stage) members(ctx context.Context) ([]Member, error) {
	described, err := s.engine.admin.DescribeGroups(ctx, s.rules.ID)
	if err = cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describing the group %s: %w", s.rules.ID, err)
	}
	members := []Member{}
	for _, m := range described[s.rules.ID].Members {
		member := Member{ID: m.MemberID, Host: strings.TrimPrefix(m.ClientHost, "/"), Tasks: []int32{}, client: m.ClientID}
		if place, ours := strings.CutPrefix(m.ClientID, clientPrefix); ours {
			place, member.Open = strings.CutSuffix(place, openSuffix)
			member.Host, member.HTTP, _ = strings.Cut(place, "/")
		}
		if m.InstanceID != nil {
			member.instance = *m.InstanceID
		}
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				member.Tasks = append(member.Tasks, t.Partitions...)
			}
		}
		members = append(members, member)
	}
	return members, nil
}

// advertise returns the client id to join with. Kafka keeps a static member's first client id for as long
// as it is in the group, so a predecessor that was killed at another address is removed first.
func (s *stage) advertise(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	host, _ := os.Hostname()
	id := clientPrefix + host + "/" + s.engine.reachableHTTP(ctx)
	if s.engine.plan.OpenHTTP {
		id += openSuffix
	}
	members, _ := s.members(ctx) // at worst, commands read Kafka instead of asking this process
	for _, m := range members {
		if m.instance == s.engine.dir.MemberID() && m.client != id {
			request := kmsg.NewPtrLeaveGroupRequest()
			request.Group, request.Members = s.rules.ID, []kmsg.LeaveGroupRequestMember{{MemberID: m.ID, InstanceID: &m.instance}}
			_, _ = request.RequestWith(ctx, s.engine.client)
		}
	}
	return id
}

// reachableHTTP names a listener on all interfaces by the one that leads to the brokers.
func (e *Engine) reachableHTTP(ctx context.Context) string {
	host, port, err := net.SplitHostPort(e.plan.HTTP)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return e.plan.HTTP
	}
	for _, broker := range e.plan.Cluster.Brokers {
		// A UDP socket only picks a route; nothing is sent.
		if route, err := new(net.Dialer).DialContext(ctx, "udp", broker); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			route.Close()
			return net.JoinHostPort(host, port)
		}
	}
	return net.JoinHostPort("127.0.0.1", port)
}
