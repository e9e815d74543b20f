package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// takeOver fills in the offsets at which a stopped group left a source.
func (s *stage) takeOver(ctx context.Context, group, source string, offsets []int64) error {
	switch listed, err := s.findGroup(ctx, group); {
	case err != nil:
		return fmt.Errorf("looking for the group %s: %w", group, err)
	case strings.EqualFold(listed.GroupType, "share"):
		return fatalf("source.start takes over from the group %s, which is a share group: it acknowledges records one by one, "+
			"so no offset parts those it has handled from the rest. Let it finish, stop it, and use `start: latest` or a time", group)
	case listed.GroupState != "Empty" && listed.GroupState != "Dead":
		return fatalf("source.start takes over from the group %s, which still has members: stop them first, or both would handle the same records", group)
	}
	committed, err := s.engine.admin.FetchOffsets(ctx, group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("reading the offsets of the group %s: %w", group, err)
	}
	if len(committed[source]) == 0 {
		return fatalf("source.start takes over from the group %s, which has no offsets for %s: correct its name, or choose another start", group, source)
	}
	for p := range offsets {
		if o, ok := committed.Lookup(source, int32(p)); ok && o.At >= 0 {
			offsets[p] = o.At
		}
	}
	return nil
}

// findGroup asks a group's coordinator for its type and state. Each group protocol has a describe request
// of its own, which takes the others' groups for missing; only the list shows them all, and those to come.
func (s *stage) findGroup(ctx context.Context, group string) (kmsg.ListGroupsResponseGroup, error) {
	missing := kmsg.ListGroupsResponseGroup{GroupState: "Dead"}
	coordinator := s.engine.admin.FindGroupCoordinators(ctx, group)[group]
	if coordinator.Err != nil {
		return missing, coordinator.Err
	}
	response, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, s.engine.client.Broker(int(coordinator.NodeID)))
	if err != nil {
		return missing, err
	}
	for _, listed := range response.Groups {
		if listed.Group == group {
			return listed, nil
		}
	}
	return missing, kerr.ErrorForCode(response.ErrorCode)
}

// CheckStart fails, as a first start would, if the stage cannot take over the group that its start names.
func (s *Stored) CheckStart(ctx context.Context) error {
	for _, source := range s.plan.Sources {
		if group := s.plan.Start.Group; group != "" {
			if err := s.takeOver(ctx, group, source, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
