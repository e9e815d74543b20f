// Package connection holds the settings for connecting to Kafka. It has no client, so that a topology can
// fill them in without depending on one.
package connection

import (
	"context"
	"crypto/tls"
	"net"
)

// Cluster says how to reach Kafka.
type Cluster struct {
	Brokers []string
	// TLS is nil for plain text, and SASL is nil for no login.
	TLS  *tls.Config
	SASL *SASL
	// CreateTopics lets eosproc create the topics that it needs.
	CreateTopics bool
	// Dial opens every connection, in place of TCP and TLS. No topology can set it.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// SASL holds the credentials for Kafka.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism string
	Username  string
	Password  Secret
}

// Secret is text that must not reach logs: every way of printing it hides it.
type Secret string

const hidden = "[hidden]"

func (Secret) String() string { return hidden }

// GoString hides the secret from %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the secret from JSON and slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }
