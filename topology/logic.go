package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/eosproc/eosproc/internal/setting"
)

// logicOf digests the settings that decide a stage's outputs. The journal stores the result, so the way in which it
// is made must not change. It takes the settings as they are written, because a variable's value may be secret.
func logicOf(stage *setting.Node) string {
	digest := sha256.New()
	for _, name := range []string{"key", "state", "order", "steps", "sinks"} {
		outline(digest, stage.Get(name))
	}
	outline(digest, stage.Get("source").Get("tombstones"))
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// outline writes what n says, whatever its layout, quotes and comments.
func outline(w io.Writer, n *setting.Node) {
	if n != nil {
		_, _ = fmt.Fprintf(w, "%q%q", n.Name, strings.TrimSpace(n.Raw))
		for _, child := range n.Children {
			outline(w, child)
		}
	}
	_, _ = io.WriteString(w, ";")
}
