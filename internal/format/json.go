package format

import "context"

// JSON is the format whose wire bytes are the document.
//
// It does not validate them. A value is parsed only when an expression or a handler reads it, so a stage that
// reads only keys and headers passes on any bytes at no cost.
type JSON struct{}

// Decode implements Format.
func (JSON) Decode(_ context.Context, wire []byte) ([]byte, error) { return wire, nil }

// Encode implements Format.
func (JSON) Encode(document, _ []byte) ([]byte, error) { return document, nil }
