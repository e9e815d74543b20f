package cli

import (
	"os"
	"strings"

	"github.com/eosproc/eosproc/internal/operate"
)

// httpToken drops the line end that a secret read from a file often has.
func httpToken() string { return strings.TrimSpace(os.Getenv(operate.TokenVariable)) }
