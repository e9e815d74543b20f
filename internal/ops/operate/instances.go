package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/trouble"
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
	troubles []trouble.Trouble
}

func (in *Instance) String() string {
	if in.HTTP == "" {
		return in.Host
	}
	return in.Host + " (" + in.HTTP + ")"
}

// instances lists the group's members, and asks each which tasks it has.
func (s *Stage) instances(ctx context.Context) ([]Instance, error) {
	members, err := group.Members(ctx, s.stage)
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

const (
	listTimeout   = 2 * time.Second
	answerTimeout = 10 * time.Second
)

var errWrongAnswer = errors.New("its answer does not fit the request")

// instanceClient asks a stage's instances over HTTP. It believes only an answer that names the stage and the
// instance's member id. Its errors complete the sentence "the instance cannot be asked, because ...".
type instanceClient struct {
	stage    string
	client   *http.Client
	seal     *access.Seal
	hasToken bool
}

// newInstanceClient uses no proxy and follows no redirect, so a question goes only to the address that the group lists.
func newInstanceClient(stage, token string) *instanceClient {
	client := &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: mostAsked, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &instanceClient{stage: stage, client: client, seal: access.NewSeal(token), hasToken: token != ""}
}

// listTasks fills in the instance's tasks and troubles. Those are open to all, so this works with no token.
func (c *instanceClient) listTasks(ctx context.Context, in *Instance) error {
	here, _ := os.Hostname()
	switch _, _, err := net.SplitHostPort(in.HTTP); {
	case err != nil:
		return errors.New("it serves no HTTP")
	case access.IsLoopback(in.HTTP) && in.Host != here:
		return errors.New("its HTTP address is on loopback, so it can be reached only from its own host")
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	a, err := c.get(ctx, in, "/tasks", c.client.Do)
	if err != nil {
		return err
	}
	in.statuses, in.Tasks, in.troubles = a.Tasks, []int32{}, c.withDetails(ctx, in, a.Troubles)
	for _, t := range a.Tasks {
		in.Tasks = append(in.Tasks, t.Task)
	}
	return nil
}

func (c *instanceClient) ask(ctx context.Context, in *Instance, task int32, q Query) (Answer, error) {
	a, err := c.getGuarded(ctx, in, fmt.Sprintf("/tasks/%d/%s", task, q.encode()))
	if err == nil && (a.Task == nil || *a.Task != task || q.Kind == keyKind && a.Key == nil) {
		err = errWrongAnswer
	}
	return a, err
}

// getGuarded asks for something that needs the token. It encrypts the request with the token, and does not send it.
func (c *instanceClient) getGuarded(ctx context.Context, in *Instance, rest string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	switch {
	case in.Open:
		return c.get(ctx, in, rest, c.client.Do)
	case !c.hasToken:
		return Answer{}, errors.New("this user has no token for it; give the instances and this command the same " + access.TokenVariable)
	}
	return c.get(ctx, in, rest, func(r *http.Request) (*http.Response, error) { return c.seal.Do(c.client, r) })
}

// pass asks for the instance's pass. The answer names its member, so another instance's pass cannot be relayed
// into a link to this address.
func (c *instanceClient) pass(ctx context.Context, in *Instance) (string, error) {
	a, err := c.getGuarded(ctx, in, "/pass")
	if err == nil && a.Pass == "" {
		err = errWrongAnswer
	}
	return a.Pass, err
}

func (c *instanceClient) get(ctx context.Context, in *Instance, rest string, send func(*http.Request) (*http.Response, error)) (a Answer, err error) {
	address := url.URL{Scheme: "http", Host: in.HTTP, Path: "/api/stages/" + c.stage}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String()+rest, nil)
	if err != nil {
		return a, errors.New("the HTTP address that it advertises is not valid")
	}
	response, err := send(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // Its own text would repeat the URL, which holds the key.
		return a, fmt.Errorf("it does not answer: %w", failed.Err)
	} else if err != nil {
		return a, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return a, fmt.Errorf("it answers with status %d: %s", response.StatusCode, strings.TrimSpace(string(text)))
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, access.MaxAnswerBytes)).Decode(&a); err != nil {
		return Answer{}, fmt.Errorf("its answer cannot be read: %w", err)
	}
	if a.Member != in.ID || a.Stage != c.stage {
		return Answer{}, errors.New("another process answers at its address")
	}
	return a, nil
}
