package apache

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Certificates names PEM files made for one cluster.
type Certificates struct {
	// CAFile has the authority that signed the brokers' certificate and the client's.
	CAFile string
	// CertFile and KeyFile are a client's, for the MutualTLS listener.
	CertFile, KeyFile string
	// brokerFile has the brokers' key and certificate.
	brokerFile string
}

func (c *Cluster) securitySettings() map[string]string {
	settings := map[string]string{
		"ssl.keystore.type":                  "PEM",
		"ssl.keystore.location":              c.Certificates.brokerFile,
		"ssl.truststore.type":                "PEM",
		"ssl.truststore.location":            c.Certificates.CAFile,
		"listener.name.mtls.ssl.client.auth": "required",
		"sasl.enabled.mechanisms":            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
	}
	plain := "org.apache.kafka.common.security.plain.PlainLoginModule required"
	for name, password := range c.options.Users {
		plain += fmt.Sprintf(" user_%s=%q", name, password)
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required"
	for _, listener := range []Listener{SASL, SASLOnTLS} {
		for mechanism, module := range map[string]string{"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram} {
			settings[fmt.Sprintf("listener.name.%s.%s.sasl.jaas.config", strings.ToLower(string(listener)), mechanism)] = module + ";"
		}
	}
	return settings
}

func scramFlags(users map[string]string) (flags []string) {
	for name, password := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			flags = append(flags, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, name, password))
		}
	}
	return flags
}

func writeCertificates(dir string) (Certificates, error) {
	ca, err := issue("eosproc test authority", nil)
	if err != nil {
		return Certificates{}, err
	}
	broker, brokerErr := issue("broker", ca)
	client, clientErr := issue("client", ca)
	if err := errors.Join(brokerErr, clientErr); err != nil {
		return Certificates{}, err
	}
	files := Certificates{
		CAFile:     filepath.Join(dir, "ca.pem"),
		CertFile:   filepath.Join(dir, "client.pem"),
		KeyFile:    filepath.Join(dir, "client.key"),
		brokerFile: filepath.Join(dir, "broker.pem"),
	}
	return files, errors.Join(
		os.WriteFile(files.CAFile, ca.certPEM, 0o600),
		os.WriteFile(files.CertFile, client.certPEM, 0o600),
		os.WriteFile(files.KeyFile, client.keyPEM, 0o600),
		os.WriteFile(files.brokerFile, slices.Concat(broker.keyPEM, broker.certPEM), 0o600))
}

type identity struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes a certificate for loopback. With no signer it makes an authority.
func issue(name string, signer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	id := &identity{key: key, template: &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}}
	if signer == nil {
		signer = id
		id.template.IsCA, id.template.KeyUsage = true, x509.KeyUsageCertSign
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, id.template, signer.template, key.Public(), signer.key)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	id.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	id.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})
	return id, errors.Join(certErr, keyErr)
}
