// Command program is eosproc with the one handler that the campaign's topology needs, as a user would build it.
package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/eosproc/eosproc/cli"
	"github.com/eosproc/eosproc/processor"
)

// screen is as careless as a handler can be: it ignores its context, and waits for as long as the service does.
func screen(_ context.Context, _ *processor.Tx, movement []byte) error {
	url := fmt.Sprint(os.Getenv("SERVICE_URL"), "/screen?process=", os.Getpid())
	response, err := http.Post(url, "application/json", bytes.NewReader(bytes.Clone(movement)))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func main() { cli.Main(processor.Handle("screen", screen)) }
