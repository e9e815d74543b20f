package cli

import (
	"bytes"
	"io"
)

// withoutReplies takes the lines of Go's standard logger. net/http quotes there whatever a service sends after the end
// of its reply, which is part of that reply if Content-Length is too low. A Transport has no setting to prevent it.
type withoutReplies struct{ out io.Writer }

func (w withoutReplies) Write(line []byte) (int, error) {
	if !bytes.Contains(line, []byte("Unsolicited response received")) {
		return w.out.Write(line)
	}
	_, err := io.WriteString(w.out, "a service sent more bytes after the end of its reply, so its connection was closed: check its Content-Length\n")
	return len(line), err
}
