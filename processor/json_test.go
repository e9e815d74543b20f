package processor

import (
	"strings"
	"testing"
)

func TestTypeErrorNamesTheFieldAndQuotesNoOther(t *testing.T) {
	for text, want := range map[string]string{
		`{"cents":"1","card":"4111"}`: "cannot unmarshal string",
		`{"cents":1.5,"card":"4111"}`: "cannot unmarshal number 1.5",
	} {
		var payment struct {
			Cents int64 `json:"cents"`
		}
		err := decode([]byte(text), &payment)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cents") || strings.Contains(err.Error(), "card") {
			t.Errorf("%s: %v; want %q", text, err, want)
		}
	}
}
