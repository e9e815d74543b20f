package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/group"
)

const (
	greetTimeout  = 2 * time.Second
	answerTimeout = 10 * time.Second
)

// newHTTPClient uses no proxy and follows no redirect, so a question goes only where the group says.
func newHTTPClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Instance is a member of the stage's group.
type Instance struct {
	group.Member
	Problem string `json:"problem,omitempty"` // why it cannot be asked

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
			if err := s.greet(ctx, &instances[i]); err != nil {
				instances[i].Problem = err.Error()
			}
		})
	}
	wg.Wait()
	return instances, err
}

// greet asks for what is open to all, so it works with no token.
func (s *Stage) greet(ctx context.Context, in *Instance) error {
	here, _ := os.Hostname()
	switch _, _, err := net.SplitHostPort(in.HTTP); {
	case err != nil:
		return errors.New("it serves no HTTP")
	case access.IsLoopback(in.HTTP) && in.Host != here:
		return errors.New("its HTTP address is on loopback, so it can be reached only from its own host")
	}
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	a, err := s.get(ctx, in, "/tasks", s.http.Do)
	if err != nil {
		return err
	}
	in.statuses, in.Tasks = a.Tasks, []int32{}
	for _, t := range a.Tasks {
		in.Tasks = append(in.Tasks, t.Task)
	}
	return nil
}

func (s *Stage) askOwner(ctx context.Context, in *Instance, task int32, q Query) (Answer, error) {
	a, err := s.askGuarded(ctx, in, fmt.Sprintf("/tasks/%d/%s", task, q.encode()))
	if err == nil && (a.Task == nil || *a.Task != task || q.Kind == StoryKind && a.Story == nil) {
		err = errors.New("its answer does not fit the request")
	}
	return a, err
}

// askGuarded asks for what needs the token, which it does not send.
func (s *Stage) askGuarded(ctx context.Context, in *Instance, rest string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	switch {
	case in.Open:
		return s.get(ctx, in, rest, s.http.Do)
	case s.options.Token == "":
		return Answer{}, errors.New("this user has no token for it; give the instances and this command the same " + access.TokenVariable)
	}
	return s.get(ctx, in, rest, func(r *http.Request) (*http.Response, error) { return s.seal.Do(s.http, r) })
}

func (s *Stage) get(ctx context.Context, in *Instance, rest string, send func(*http.Request) (*http.Response, error)) (a Answer, err error) {
	address := url.URL{Scheme: "http", Host: in.HTTP, Path: "/api/stages/" + s.Name()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String()+rest, nil)
	if err != nil {
		return a, errors.New("the HTTP address that it advertises is not valid")
	}
	response, err := send(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its text would repeat the URL, with the key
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
	if a.Member != in.ID || a.Stage != s.Name() {
		return Answer{}, errors.New("another process answers at its address")
	}
	return a, nil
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
