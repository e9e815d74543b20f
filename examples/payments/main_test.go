package main

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/processortest"
)

// The test binary doubles as the program, so that its cases run with its handlers.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_PAYMENTS") != "" {
		main()
	}
	m.Run()
}

func TestCases(t *testing.T) {
	cmd := exec.Command(os.Args[0], "test")
	cmd.Env = append(os.Environ(), "RUN_PAYMENTS=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// flakyGateway fails its first request.
type flakyGateway struct{ idempotencyKeys []string }

func (g *flakyGateway) RoundTrip(r *http.Request) (*http.Response, error) {
	status := http.StatusOK
	if g.idempotencyKeys = append(g.idempotencyKeys, r.Header.Get("Idempotency-Key")); len(g.idempotencyKeys) == 1 {
		status = http.StatusInternalServerError
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRetriedChargeIsBookedOnce(t *testing.T) {
	t.Setenv("GATEWAY_URL", "https://gateway.example")
	gateway := new(flakyGateway)
	driver, err := processortest.Load("topology.yaml", processortest.Options{Handlers: handlers, Transport: gateway})
	must(t, err)

	must(t, driver.SendValues("A1",
		`{"order":"A1","number":1,"kind":"charge","cents":500}`,
		`{"order":"A1","number":2,"kind":"refund","cents":200}`))
	if got := driver.Values("receipts"); len(got) > 0 {
		t.Fatalf("got %q before the gateway agreed", got)
	}
	must(t, driver.Restart())
	must(t, driver.Advance(5*time.Second))

	want := []string{`{"kind":"charge","cents":500,"paid":500}`, `{"kind":"refund","cents":200,"paid":300}`}
	if got := driver.Values("receipts"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if keys := gateway.idempotencyKeys; len(keys) != 3 || keys[0] != keys[1] || keys[1] == keys[2] {
		t.Errorf("got the idempotency keys %q, want one for both tries of the charge and another for the refund", keys)
	}
}
