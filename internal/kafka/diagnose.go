package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
)

var (
	errNoAnswer = errors.New("no answer")
	errHungUp   = errors.New("the connection was closed at once")
)

// settingError is a failure that waiting will not mend.
type settingError string

func (e settingError) Error() string { return string(e) }

func settingErrorf(format string, args ...any) error {
	return settingError(fmt.Sprintf(format, args...))
}

func isSettingError(err error) bool {
	_, ok := errors.AsType[settingError](err)
	return ok
}

// diagnose turns the failure of a request to addr into a settingError if it can prove one.
func diagnose(ctx context.Context, c connection.Cluster, addr string, err error) error {
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateError(addr, cert.Err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return op.Err
	}
	switch {
	case isSettingError(err), c.Dial != nil: // The probes below would bypass Dial.
		return err
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.IllegalSaslState):
		return deniedLogin(ctx, c, addr)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return settingErrorf("the broker at %s does not offer the SASL mechanism %s; "+
			"set kafka.sasl.mechanism to one of its sasl.enabled.mechanisms", addr, c.SASL.Mechanism)
	}
	if _, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err); hungUp {
		err = errHungUp // The client's own text guesses at causes that are about to be tested.
	}
	return diagnoseHangUp(ctx, c, addr, err)
}

func certificateError(addr string, cause error) error {
	next := "set kafka.tls.ca_file to the certificate of the authority that signed it"
	if _, ok := errors.AsType[x509.HostnameError](cause); ok {
		next = "reach the broker by a name that its certificate lists"
	} else if invalid, ok := errors.AsType[x509.CertificateInvalidError](cause); ok && invalid.Reason == x509.Expired {
		next = "renew it, or correct this machine's clock"
	}
	return settingErrorf("the TLS certificate of the broker at %s is not trusted (%v); %s", addr, cause, next)
}

func deniedLogin(ctx context.Context, c connection.Cluster, addr string) error {
	if _, err := ask(ctx, connection.Cluster{TLS: c.TLS}, addr); err == nil {
		return settingErrorf("the broker at %s does not use SASL; remove kafka.sasl, or use the port of its SASL listener", addr)
	}
	return settingErrorf("the broker at %s denied the login of user %q with %s; "+
		"check the username, password and mechanism under kafka.sasl", addr, c.SASL.Username, c.SASL.Mechanism)
}

// diagnoseHangUp explains a connection that opened and then failed. A broker hangs up in the same way
// for wrong TLS, for missing SASL and while it restarts, so the cause is found by trying each layer
// alone. The password goes out only in the way that the user set up.
func diagnoseHangUp(ctx context.Context, c connection.Cluster, addr string, err error) error {
	if answersWithoutLogin(ctx, c.TLS, addr) {
		if _, again := ask(ctx, c, addr); again == nil || errors.Is(again, errNoAnswer) {
			return err // The broker has just come up, or is slow.
		}
		if c.SASL != nil {
			return deniedLogin(ctx, c, addr)
		}
		return settingErrorf("the broker at %s hangs up on clients that do not log in; "+
			"add kafka.sasl with a mechanism, username and password", addr)
	}
	if c.TLS != nil && answersWithoutLogin(ctx, nil, addr) {
		return settingErrorf("the broker at %s does not use TLS; remove kafka.tls, or use the port of its TLS listener", addr)
	}
	speaksTLS, wantsCertificate := tryHandshake(ctx, c.TLS, addr)
	switch {
	case c.TLS == nil && speaksTLS:
		return settingErrorf("the broker at %s expects TLS; set kafka.tls to true, or give kafka.tls.ca_file", addr)
	case c.TLS == nil || !wantsCertificate || errors.Is(err, errNoAnswer):
		return err
	case len(c.TLS.Certificates) == 0:
		return settingErrorf("the broker at %s wants a client certificate; set kafka.tls.cert_file and kafka.tls.key_file", addr)
	default:
		return settingErrorf("the broker at %s does not accept the client certificate; "+
			"check that kafka.tls.cert_file is in date and signed by an authority that the broker trusts", addr)
	}
}

// answersWithoutLogin reports whether the broker tells its versions, the one thing it does before SASL.
func answersWithoutLogin(ctx context.Context, config *tls.Config, addr string) bool {
	var greeted greeting
	_, _ = ask(ctx, connection.Cluster{TLS: config}, addr, kgo.WithHooks(&greeted))
	return greeted.Load()
}

// greeting is set once a connection has got through its opening exchange.
type greeting struct{ atomic.Bool }

func (g *greeting) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		g.Store(true)
	}
}

func tryHandshake(ctx context.Context, config *tls.Config, addr string) (speaksTLS, wantsCertificate bool) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if config = config.Clone(); config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		wantsCertificate = true
		return &tls.Certificate{}, nil
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || wantsCertificate, wantsCertificate
}
