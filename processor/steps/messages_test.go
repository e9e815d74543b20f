package steps_test

import (
	"net/http"
	"testing"
)

type headerRecorder struct{ got *http.Header }

func (r headerRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	*r.got = request.Header
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestVariableInATemplateStaysText(t *testing.T) {
	const value = `a"\ }}`
	t.Setenv("V", value)
	var got http.Header
	d := drive(t, headerRecorder{&got}, `steps: [call: {url: 'http://h', headers: {a: '"${V}" {{ {a: "${V}"}.a }} "${V}"'}}]`)
	d.send("k", `{}`)
	if want := `"` + value + `" ` + value + ` "` + value + `"`; got.Get("a") != want {
		t.Errorf("sent %s, want %s", got.Get("a"), want)
	}
}

func TestErrorsQuoteTheStepAsWritten(t *testing.T) {
	d := drive(t, nil, "steps: [map: {total: value.a * 2}]")
	d.send("k", `{}`)
	d.expectLetters("map: {total: value.a * 2}: expected a number, but value.a is null or missing")

	d = drive(t, nil, "steps: [number: n]")
	d.send("k", `[]`)
	d.expectLetters("number: n: cannot set a field of value")
}
