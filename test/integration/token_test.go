//go:build unix

package integration

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const guardedStage = `
  - name: seq
    source: {topic: @in}
    order: {sequence: value.sequenceNo}
    state: {balance: 0}
    sinks:
      - topic: @out
`

// fetch demands a status of a GET request, and returns the body.
func (s *scene) fetch(status int, url, token string) string {
	s.Helper()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
	s.must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	if response.StatusCode != status {
		s.Fatalf("%s: want %d, got %d: %s", url, status, response.StatusCode, body)
	}
	return string(body)
}

func (s *scene) keptToken() string {
	token, _ := os.ReadFile(filepath.Join(os.Getenv("XDG_STATE_HOME"), "eosproc", s.name+".token"))
	return strings.TrimSpace(string(token))
}

func (s *scene) awaitHeldAtInstance(key string) {
	s.Helper()
	s.eventually(func() error {
		if r := s.operate(0, "key", key, "--json"); r.fromKafka() || r.document().Held == 0 {
			return fmt.Errorf("want a held record, from the instance: %s%s", r.stdout, r.stderr)
		}
		return nil
	})
}

func TestRecordsNeedTheTokenOnLoopbackToo(t *testing.T) {
	s := newScene(t, guardedStage)
	site := "http://" + s.serveHTTP()
	s.create("in", 1)
	s.send("in", event("private-key", 2))
	// The folder exists beforehand, as a mounted volume does.
	s.must(os.MkdirAll(filepath.Join(s.dir, "a", "state"), 0o755))
	in := s.start("a").awaitTasks(1)
	s.awaitHeldAtInstance("private-key")

	guarded := []string{
		"/api/stages/seq/tasks/0/story?key=private-key", "/api/stages/seq/tasks/0/waiters",
		"/page/stages/seq/keys?reason=any", "/page/stages/seq/key?key=private-key",
	}
	for _, path := range guarded {
		s.fetch(http.StatusUnauthorized, site+path, "")
	}
	s.fetch(http.StatusUnauthorized, site+"/api/stages/seq/tasks/0/letters", "")
	link := regexp.MustCompile(site + `/#token=(\w+)`).FindStringSubmatch(s.operate(0, "status").says(site + "/#token=").stdout)
	pass, token := link[1], s.keptToken()
	for _, path := range guarded {
		if body := s.fetch(http.StatusOK, site+path, pass) + s.fetch(http.StatusOK, site+path, token); strings.Count(body, "private-key") < 2 {
			t.Errorf("%s does not show the key: %s", path, body)
		}
	}

	open := in.Log() + s.operate(0, "status", "--json").stdout
	for _, path := range []string{"/metrics", "/page/overview", "/api/stages/seq/tasks"} {
		open += s.fetch(http.StatusOK, site+path, "")
	}
	for _, secret := range []string{pass, token, "private-key"} {
		if strings.Contains(open, secret) {
			t.Errorf("%s is in a log, in JSON or on an open page", secret)
		}
	}
	if stores, err := os.Stat(filepath.Dir(s.store("a", "seq"))); err != nil || stores.Mode().Perm() != fs.FileMode(0o700) {
		t.Errorf("other users can enter the stores: %v, %v", stores, err)
	}

	otherUser := exec.CommandContext(s.ctx, binary, "key", "private-key")
	otherUser.Env = []string{"XDG_STATE_HOME=" + t.TempDir()}
	s.runAsOperator(0, otherUser).says("this user has no token", "reading state from Kafka", "missing number 1")

	in.stop()
	s.start("a").awaitTasks(1)
	s.fetch(http.StatusUnauthorized, site+guarded[0], pass)
	s.fetch(http.StatusOK, site+guarded[0], token)
}

func TestKeyThatIsNotThereHasNoState(t *testing.T) {
	s := newScene(t, guardedStage)
	site := "http://" + s.serveHTTP()
	s.create("in", 2)
	s.send("in", event(onOne, 2))
	in := s.start("a").awaitTasks(2)
	s.awaitHeldAtInstance(onOne)
	s.operate(0, "key", onOne).says("state.balance 0")
	unknown := s.operate(0, "key", onZero).says("nothing is stored").stdout + s.operate(0, "key", onZero, "--json").stdout +
		s.fetch(http.StatusOK, site+"/api/stages/seq/tasks/0/story?key="+onZero, s.keptToken()) +
		s.fetch(http.StatusOK, site+"/page/stages/seq/key?key="+onZero, s.keptToken())
	if strings.Contains(unknown, "balance") {
		t.Errorf("a key that does not exist has a balance: %s", unknown)
	}
	if body := s.fetch(http.StatusNotFound, site+"/api/stages/seq/tasks/0/story?key="+onOne, s.keptToken()); !strings.Contains(body, "this key belongs to task 1") {
		t.Errorf("the wrong task does not name the right one: %s", body)
	}
	in.stop()
	if stopped := s.operate(0, "key", onZero).stdout; strings.Contains(stopped, "balance") {
		t.Errorf("read from Kafka, a key that does not exist has a balance: %s", stopped)
	}
}

func TestServiceServesTheAPIWithItsToken(t *testing.T) {
	s := newServiceScene(t, "")
	addr := s.serveHTTP()
	s.send("in", event("a", 2))
	s.launch("a", "serve", addr).awaitTasks(1)
	story := "http://" + addr + "/api/stages/seq/tasks/0/story?key=a"
	s.fetch(http.StatusUnauthorized, story, "")
	s.fetch(http.StatusOK, story, "the service's token")
	s.fetch(http.StatusOK, "http://"+addr+"/page/stages/seq/keys", "the service's token")
	operate := func(args ...string) reply {
		cmd := exec.CommandContext(s.ctx, s.program, args...)
		cmd.Env = []string{"EOSPROC_HTTP_TOKEN=the service's token\n"}
		return s.runAsOperator(0, cmd)
	}
	if r := operate("key", "a"); r.fromKafka() {
		t.Errorf("the command did not ask the service: %s", r.stderr)
	}
	if r := operate("status").says("The status page: http://" + addr); strings.Contains(r.stdout, "token") {
		t.Errorf("status prints a secret to one who has the token: %s", r.stdout)
	}
}
