//go:build unix

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eosproc/eosproc/test/kit/apache"
)

func (s *scene) connectThrough(addrs []string, settings ...string) {
	s.kafka = strings.Join(append(settings, "brokers: "+strings.Join(addrs, ",")), "\n")
}

func sasl(mechanism, passwordSetting string) string {
	return fmt.Sprintf("sasl:\n  mechanism: %s\n  username: %s\n  %s", mechanism, user, passwordSetting)
}

func (in *instance) expectNoSecret(secret string) {
	in.s.Helper()
	if strings.Contains(in.Log(), secret) {
		in.s.Error("the log holds the password")
	}
}

func TestSecureConnections(t *testing.T) {
	needApache(t)
	t.Parallel()
	files := kafka.Certificates
	trust := fmt.Sprintf("tls: {ca_file: %q}", files.CAFile)
	mutual := fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q}", files.CAFile, files.CertFile, files.KeyFile)
	passwordFile := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(passwordFile, []byte(password+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const fromVariable = "password: ${KAFKA_PASSWORD}"

	for name, c := range map[string]struct {
		listener apache.Listener
		settings []string
		// complaint is a word of the message. It is empty if the connection should work.
		complaint string
	}{
		"TLS":                   {apache.TLS, []string{trust}, ""},
		"mTLS":                  {apache.MutualTLS, []string{mutual}, ""},
		"PLAIN":                 {apache.SASL, []string{sasl("plain", fromVariable)}, ""},
		"SCRAM-SHA-256":         {apache.SASL, []string{sasl("scram-sha-256", "password_file: "+passwordFile)}, ""},
		"SCRAM-SHA-512 on TLS":  {apache.SASLOnTLS, []string{trust, sasl("scram-sha-512", fromVariable)}, ""},
		"unknown authority":     {apache.TLS, []string{"tls: true"}, "ca_file"},
		"no client certificate": {apache.MutualTLS, []string{trust}, "tls"},
		"TLS left out":          {apache.TLS, nil, "tls"},
		"SASL left out":         {apache.SASL, nil, "sasl"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, sequencer)
			s.connectThrough(kafka.AddrsOf(c.listener), c.settings...)
			s.create("in", 1)
			if c.complaint != "" {
				s.launch("a", "run").expectFailure(c.complaint)
				return
			}
			s.send("in", event("a", 2), event("a", 1))
			in := s.start("a")
			s.expect("out", event("a", 1), event("a", 2))
			in.stop()
			in.expectNoSecret(password)
		})
	}
}

func TestWrongPassword(t *testing.T) {
	const wrong = "Tr0ub4dor-and-3"
	for _, mechanism := range []string{"plain", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			s := newScene(t, sequencer)
			s.connectThrough(s.saslAddrs(mechanism), sasl(mechanism, "password: "+wrong))
			in := s.launch("a", "run")
			in.expectFailure("sasl")
			in.expectNoSecret(wrong)
		})
	}
}

func (s *scene) saslAddrs(mechanism string) []string {
	if kafka != nil {
		return kafka.AddrsOf(apache.SASL)
	}
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), user, password))
	s.must(err)
	s.Cleanup(fake.Close)
	return fake.ListenAddrs()
}
