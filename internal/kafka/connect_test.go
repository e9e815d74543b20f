package kafka

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/test/kit/apache"
)

const user, password = "ann", "right-secret"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// brokers has an address for each kind of listener, and the TLS files' contents.
type brokers struct {
	addrs  map[apache.Listener][]string
	roots  *x509.CertPool
	client tls.Certificate
}

// startBrokers starts the Apache Kafka that EOSPROC_KAFKA names, or else kfake.
func startBrokers(t *testing.T) brokers {
	b := brokers{addrs: map[apache.Listener][]string{}, roots: x509.NewCertPool()}
	if version := os.Getenv("EOSPROC_KAFKA"); version != "" {
		cluster := must(apache.Start(t.Context(), apache.Options{Version: version, Users: map[string]string{user: password}}))
		t.Cleanup(cluster.Stop)
		for _, l := range []apache.Listener{apache.Plain, apache.TLS, apache.MutualTLS, apache.SASL, apache.SASLOnTLS} {
			b.addrs[l] = cluster.AddrsOf(l)
		}
		b.roots.AppendCertsFromPEM(must(os.ReadFile(cluster.Certificates.CAFile)))
		b.client = must(tls.LoadX509KeyPair(cluster.Certificates.CertFile, cluster.Certificates.KeyFile))
		return b
	}
	b.client = selfSigned()
	b.roots.AddCert(b.client.Leaf)
	own := []tls.Certificate{b.client}
	login := []kfake.Opt{
		kfake.EnableSASL(), kfake.Superuser("PLAIN", user, password),
		kfake.Superuser("SCRAM-SHA-256", user, password), kfake.Superuser("SCRAM-SHA-512", user, password),
	}
	for listener, opts := range map[apache.Listener][]kfake.Opt{
		apache.Plain:     nil,
		apache.TLS:       {kfake.TLS(&tls.Config{Certificates: own})},
		apache.MutualTLS: {kfake.TLS(&tls.Config{Certificates: own, ClientCAs: b.roots, ClientAuth: tls.RequireAndVerifyClientCert})},
		apache.SASL:      login,
		apache.SASLOnTLS: append([]kfake.Opt{kfake.TLS(&tls.Config{Certificates: own})}, login...),
	} {
		b.addrs[listener] = startFake(t, opts...).ListenAddrs()
	}
	return b
}

func startFake(t *testing.T, opts ...kfake.Opt) *kfake.Cluster {
	cluster := must(kfake.NewCluster(append(opts, kfake.NumBrokers(1))...))
	t.Cleanup(cluster.Close)
	return cluster
}

func selfSigned() tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func TestConnectNamesTheWrongSetting(t *testing.T) {
	b := startBrokers(t)
	trusting := &tls.Config{RootCAs: b.roots}
	presenting := func(c tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: b.roots, Certificates: []tls.Certificate{c}}
	}
	login := func(mechanism string, password connection.Secret) *connection.SASL {
		return &connection.SASL{Mechanism: mechanism, Username: user, Password: password}
	}
	for name, c := range map[string]struct {
		listener apache.Listener
		tls      *tls.Config
		sasl     *connection.SASL
		want     string
	}{
		"plain":                {apache.Plain, nil, nil, ""},
		"TLS":                  {apache.TLS, trusting, nil, ""},
		"mutual TLS":           {apache.MutualTLS, presenting(b.client), nil, ""},
		"PLAIN":                {apache.SASL, nil, login("plain", password), ""},
		"SCRAM 256":            {apache.SASL, nil, login("scram-sha-256", password), ""},
		"SCRAM 512 on TLS":     {apache.SASLOnTLS, trusting, login("scram-sha-512", password), ""},
		"wrong PLAIN password": {apache.SASL, nil, login("plain", "wrong-secret"), "denied the login"},
		"wrong SCRAM password": {apache.SASLOnTLS, trusting, login("scram-sha-512", "wrong-secret"), "denied the login"},
		"SASL missing":         {apache.SASL, nil, nil, "add kafka.sasl"},
		"SASL missing on TLS":  {apache.SASLOnTLS, trusting, nil, "add kafka.sasl"},
		"SASL unwanted":        {apache.Plain, nil, login("plain", password), "remove kafka.sasl"},
		"TLS missing":          {apache.TLS, nil, nil, "expects TLS"},
		"TLS missing for SASL": {apache.SASLOnTLS, nil, login("plain", password), "expects TLS"},
		"TLS unwanted":         {apache.Plain, trusting, nil, "remove kafka.tls"},
		"untrusted broker":     {apache.TLS, &tls.Config{RootCAs: x509.NewCertPool()}, nil, "kafka.tls.ca_file"},
		"other host's name":    {apache.TLS, &tls.Config{RootCAs: b.roots, ServerName: "other.invalid"}, nil, "a name that its certificate lists"},
		"certificate missing":  {apache.MutualTLS, trusting, nil, "wants a client certificate"},
		"certificate denied":   {apache.MutualTLS, presenting(selfSigned()), nil, "does not accept the client certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, err := Connect(t.Context(), connection.Cluster{Brokers: b.addrs[c.listener], TLS: c.tls, SASL: c.sasl})
			if err == nil {
				defer client.Close()
				if err = client.Ping(t.Context()); err == nil && c.want == "" {
					return
				}
			}
			if !isSettingError(err) || c.want == "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// hangingUp listens as a proxy with no broker behind it does.
func hangingUp(t *testing.T) net.Addr {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr()
}

func TestUnreachableBrokerIsNotBlamedOnSettings(t *testing.T) {
	addr := hangingUp(t).String()
	err := await(t.Context(), connection.Cluster{Brokers: []string{addr}}, 0)
	if err == nil || isSettingError(err) || !strings.Contains(err.Error(), "cannot reach Kafka at "+addr) || strings.Contains(err.Error(), "TLS") {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Connect(ctx, connection.Cluster{Brokers: []string{addr}}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestOneLiveSeedIsEnough(t *testing.T) {
	seeds := []string{hangingUp(t).String(), startFake(t).ListenAddrs()[0]}
	if err := await(t.Context(), connection.Cluster{Brokers: seeds}, 0); err != nil {
		t.Error(err)
	}
}

type misadvertised struct {
	net.Listener
	addr net.Addr
}

func (l misadvertised) Addr() net.Addr { return l.addr }

func TestUnreachableAdvertisedAddressIsNamed(t *testing.T) {
	listener := misadvertised{must(net.Listen("tcp", "127.0.0.1:0")), hangingUp(t)}
	startFake(t, kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }))
	err := await(t.Context(), connection.Cluster{Brokers: []string{listener.Listener.Addr().String()}}, 0)
	if err == nil || !strings.Contains(err.Error(), "to use "+listener.addr.String()) || !strings.Contains(err.Error(), "advertised.listeners") {
		t.Error(err)
	}
}
