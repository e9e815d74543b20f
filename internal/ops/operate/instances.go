package operate

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/group"
)

// Instance is a member of the stage's group.
type Instance struct {
	group.Member
	// Problem says why the instance cannot be asked. It is empty if it can.
	Problem string `json:"problem,omitempty"`

	// statuses is the instance's own account of its tasks, at the same indexes as Tasks.
	statuses []txn.TaskStatus
}

func (in *Instance) String() string {
	if in.HTTP == "" {
		return in.Host
	}
	return in.Host + " (" + in.HTTP + ")"
}

// instances lists the group's members, and asks each which tasks it has.
func (s *Stage) instances(ctx context.Context) ([]Instance, error) {
	members, err := s.Members(ctx)
	instances := make([]Instance, len(members))
	var wg sync.WaitGroup
	for i, member := range members {
		instances[i].Member = member
		wg.Go(func() {
			if err := s.http.listTasks(ctx, &instances[i]); err != nil {
				instances[i].Problem = err.Error()
			}
		})
	}
	wg.Wait()
	return instances, err
}

// ownerOf returns a task's owner, or nil, and its own account of the task if it gave one. During a handover
// two instances may name the task, and the one that runs it counts.
func ownerOf(instances []Instance, task int32) (owner *Instance, status *txn.TaskStatus) {
	for i := range instances {
		in := &instances[i]
		for at, owned := range in.Tasks {
			if owned != task || status != nil && (status.Phase == txn.Running || in.Problem != "") {
				continue
			}
			if owner = in; in.Problem == "" {
				status = &in.statuses[at]
			}
		}
	}
	return owner, status
}

// PageLink returns the address of the status page of one of the instances, or nothing if none serves it.
//
// With withPass, the link carries a pass that unlocks keys and records. The pass is in the fragment, which browsers
// send to no server. If no instance gives a pass, the error says why, and the link opens the rest of the page.
func (s *Stage) PageLink(ctx context.Context, instances []Instance, withPass bool) (link string, err error) {
	// Sorting gives all the stages of one process the same link.
	for _, in := range slices.SortedFunc(slices.Values(instances), func(a, b Instance) int { return strings.Compare(a.HTTP, b.HTTP) }) {
		if in.Problem != "" {
			continue
		}
		address := (&url.URL{Scheme: "http", Host: in.HTTP, Path: "/"}).String()
		if in.Open || !withPass {
			return address, nil
		}
		pass, denied := s.http.pass(ctx, &in)
		if denied == nil {
			return address + "#token=" + url.QueryEscape(pass), nil
		}
		link, err = cmp.Or(link, address), cmp.Or(err, denied)
	}
	return link, err
}
