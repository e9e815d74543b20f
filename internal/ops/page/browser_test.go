//go:build unix

package page_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/eosproc/eosproc/test/kit/installed"
)

// otherName reaches the test's server under a name that is not loopback's.
const otherName = "status.test"

// browser is one tab of a headless Chromium, driven by the DevTools protocol over a pipe.
type browser struct {
	t        *testing.T
	requests *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// complaints are uncaught exceptions, dialogs and breaches of the content security policy.
	complaints []string
}

func startBrowser(t *testing.T) *browser {
	cmd := exec.Command(installed.Program(t, "chromium", "chromium-browser", "google-chrome"),
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--host-resolver-rules=MAP "+otherName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirRequests, requests, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirRequests, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	theirRequests.Close()
	theirReplies.Close()
	must(t, replies.SetReadDeadline(time.Now().Add(3*patience)))
	b := &browser{t: t, requests: requests, replies: bufio.NewReader(replies)}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Its children must end too, or they would write to the profile.
		_ = cmd.Wait()
		requests.Close()
		replies.Close()
		for _, complaint := range b.complaints {
			t.Errorf("the browser complained: %s", complaint)
		}
	})
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", map[string]any{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", map[string]any{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", map[string]any{}, new(any))
	}
	return b
}

// call leaves result as it is if the browser refuses, as it does between two documents.
func (b *browser) call(method string, params map[string]any, result any) {
	b.lastID++
	message := map[string]any{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	request, err := json.Marshal(message)
	must(b.t, err)
	_, err = b.requests.Write(append(request, 0))
	must(b.t, err)
	for id := 0; id != b.lastID; {
		text, err := b.replies.ReadBytes(0)
		must(b.t, err)
		reply := struct {
			ID     int
			Method string
			Params struct{ Entry struct{ Source string } }
			Result any
		}{Result: result}
		must(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.Method == "Runtime.exceptionThrown" || reply.Method == "Page.javascriptDialogOpening" || reply.Params.Entry.Source == "security" {
			b.complaints = append(b.complaints, string(text))
		}
		id = reply.ID
	}
}

func (b *browser) open(url string) { b.call("Page.navigate", map[string]any{"url": url}, new(any)) }

// await evaluates a JavaScript expression until it is true. The arguments go in as JSON, for each %s.
func (b *browser) await(expression string, args ...any) {
	b.t.Helper()
	for i, arg := range args {
		args[i], _ = json.Marshal(arg)
	}
	expression = fmt.Sprintf(expression, args...)
	eventually(b.t, func() error {
		if got := b.evaluate(expression); got != true {
			return fmt.Errorf("%s is %v, on this page:\n%v", expression, got, b.evaluate("document.body.innerText"))
		}
		return nil
	})
}

func (b *browser) evaluate(expression string) any {
	var answer struct{ Result struct{ Value any } }
	b.call("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true}, &answer)
	return answer.Result.Value
}

func (b *browser) awaitText(selector, part string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))`, selector, part)
}

func (b *browser) submit(input, text string) {
	b.t.Helper()
	b.await(`(e => (e.value = %s, e.form.requestSubmit(), true))(document.querySelector(%s))`, text, input)
}
