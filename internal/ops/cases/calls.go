package cases

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/internal/setting"
)

// call is a request that must come, and its answer.
type call struct {
	line, times int
	// url is empty if any address will do.
	url     string
	request pattern

	status  int
	headers []record.Header
	body    []byte
	// error, if it is set, makes the connection fail instead.
	error string
}

func mockedCalls(dst *[]*call) setting.Shape { return setting.NonEmpty(each(dst, mockedCall)) }

func mockedCall(c *call, at *setting.Node) setting.Shape {
	c.line, c.times, c.status = at.At.Line, 1, http.StatusOK
	return setting.Object(
		setting.Optional("request", c.request.shape(at, "body", setting.Optional("url", setting.Text("an address", &c.url), "The whole address.")), "What must be sent."),
		setting.Optional("reply", setting.Object(
			setting.Optional("status", setting.Int(&c.status, http.StatusOK, 599), "Default: 200."),
			setting.Optional("headers", headers(&c.headers), "Names and their text."),
			setting.Optional("body", payload(&c.body), "Default: none."),
		), "The answer."),
		setting.Optional("error", setting.Text("the text of an error", &c.error), "Makes the connection fail."),
		setting.Optional("times", setting.Int(&c.times, 1, math.MaxInt32), "How many such calls come in a row. Default: 1."),
	).Then(func(n *setting.Node) { setting.Exclusive(n, "reply", "error") })
}

func (p *play) expectCalls(calls []*call) error {
	p.calls = append(p.calls, calls...)
	return nil
}

var errCaseFailed = errors.New("the case has failed")

// RoundTrip answers a call step with the case's next mock. Nothing reaches the network.
func (p *play) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err = errors.Join(err, request.Body.Close()); err != nil {
		return nil, err
	}
	if len(p.failures) > 0 {
		return nil, errCaseFailed
	}
	address := *request.URL
	address.User = nil
	shown := "POST " + address.String() + " " + showBytes(body)
	if len(p.calls) == 0 {
		p.fail(p.line, "a step called a service, but the case gives no reply; add one under calls, before this line", shown)
		return nil, errCaseFailed
	}
	call := p.calls[0]
	if p.callsMade++; p.callsMade == call.times {
		p.calls, p.callsMade = p.calls[1:], 0
	}
	differences := diffRequest(request.Header, body, call.request)
	if call.url != "" && call.url != address.String() {
		differences = append(differences, fmt.Sprintf("url is %s, want %s", &address, call.url))
	}
	if differences != nil {
		p.fail(call.line, fmt.Sprintf("the request that line %d caused is not the expected one", p.line), append(differences, shown)...)
		return nil, errCaseFailed
	}
	return reply(call)
}

func diffRequest(headers http.Header, body []byte, want pattern) []string {
	got := record.Record{Value: body}
	for name := range headers {
		got.Headers = append(got.Headers, record.Header{Key: name, Value: []byte(headers.Get(name))})
	}
	want.headers = slices.Clone(want.headers)
	for i, h := range want.headers {
		want.headers[i].Key = http.CanonicalHeaderKey(h.Key)
	}
	return diffRecord(got, &want, "body")
}

func reply(call *call) (*http.Response, error) {
	if call.error != "" {
		return nil, errors.New(call.error)
	}
	response := &http.Response{StatusCode: call.status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(call.body))}
	for _, h := range call.headers {
		response.Header.Add(h.Key, string(h.Value))
	}
	return response, nil
}
