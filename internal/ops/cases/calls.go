package cases

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/topology/script"
)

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
	if p.callsMade++; p.callsMade == call.Times {
		p.calls, p.callsMade = p.calls[1:], 0
	}
	differences := diffRequest(request.Header, body, call.Request)
	if call.URL != "" && call.URL != address.String() {
		differences = append(differences, fmt.Sprintf("url is %s, want %s", &address, call.URL))
	}
	if differences != nil {
		p.fail(call.Line, fmt.Sprintf("the request that line %d caused is not the expected one", p.line), append(differences, shown)...)
		return nil, errCaseFailed
	}
	return reply(call)
}

func diffRequest(headers http.Header, body []byte, want script.Pattern) []string {
	got := processortest.Record{Value: body}
	for name := range headers {
		got.Headers = append(got.Headers, processortest.Header{Key: name, Value: []byte(headers.Get(name))})
	}
	want.Headers = slices.Clone(want.Headers)
	for i, h := range want.Headers {
		want.Headers[i].Key = http.CanonicalHeaderKey(h.Key)
	}
	return diffRecord(got, &want, "body")
}

func reply(call *script.Call) (*http.Response, error) {
	if call.Error != "" {
		return nil, errors.New(call.Error)
	}
	response := &http.Response{StatusCode: call.Status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(call.Body))}
	for _, h := range call.Headers {
		response.Header.Add(h.Key, string(h.Value))
	}
	return response, nil
}
