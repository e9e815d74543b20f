package trials

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/eosproc/eosproc/bench"
)

const (
	stagePath = "/page/stages/orders"
	// overviewAge is longer than the instance keeps an overview, so that no look is answered from the last.
	overviewAge = time.Second
)

// lookAtPage makes, one after another, every request of a browser that opens the page on a key.
func (t *stuck) lookAtPage(ctx context.Context) (bench.Result, error) {
	time.Sleep(overviewAge)
	key, began := t.anotherKey(), time.Now()
	_, err := t.get(ctx, stagePath+"/tasks")
	if err == nil {
		// The overview may answer before it has figures, so the time runs until it counts every key.
		err = await(ctx, func() error { return t.shows(ctx, "/page/overview", fmt.Sprint(`"stuck":`, t.keys)) })
	}
	for path, text := range map[string]string{
		"/":                           "<html",
		stagePath + "/tasks":          "running",
		stagePath + "/keys":           keyPrefix,
		stagePath + "/letters":        keyPrefix,
		stagePath + "/key?key=" + key: "parked",
	} {
		if err == nil {
			err = t.shows(ctx, path, text)
		}
	}
	return bench.Result{Seconds: time.Since(began).Seconds()}, err
}

// searchPage searches all the keys for a part of one, and gives the time of the slowest request. The page
// goes on asking for as long as an answer says where to go on.
func (t *stuck) searchPage(ctx context.Context) (slowest bench.Result, _ error) {
	key, found := t.anotherKey(), false
	query := url.Values{"search": {key[len(keyPrefix)/2:]}}
	for {
		began := time.Now()
		answer, err := t.get(ctx, stagePath+"/keys?"+query.Encode())
		if err != nil {
			return slowest, err
		}
		slowest.Seconds, found = max(slowest.Seconds, time.Since(began).Seconds()), found || strings.Contains(answer, `"`+key+`"`)
		var list struct{ Next string }
		if err := json.Unmarshal([]byte(answer), &list); err != nil || list.Next == "" && found {
			return slowest, err
		}
		if query.Set("after", list.Next); list.Next == "" {
			return slowest, fmt.Errorf("the page's search did not find %s", key)
		}
	}
}

func (s *stage) shows(ctx context.Context, path, text string) error {
	answer, err := s.get(ctx, path)
	if err == nil && !strings.Contains(answer, text) {
		return fmt.Errorf("the answer to %s lacks %q: %.500s", path, text, answer)
	}
	return err
}

func (s *stage) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.http+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+s.token())
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the instance answered %s with %s: %.500s", path, response.Status, body)
	}
	return string(body), err
}
