package topology

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/eosproc/eosproc/internal/connection"
)

func (b *builder) cluster() shape {
	cluster := object(
		required("brokers", either(b.brokers(), listNode, nonEmpty(listOf("", b.brokers))),
			"The brokers to start from, as HOST:PORT. A list, or one comma-separated string."),
		optional("tls", b.tls(), "true for TLS with the system's authorities, or the files to use. Default: false."),
		optional("sasl", b.sasl(), "The credentials for Kafka."),
		optional("create_topics", boolean(&b.plan.Cluster.CreateTopics),
			"Whether to create missing internal, sink and dead-letter topics. Default: true."),
	)
	return shape{cluster.schema, func(n *node) {
		n.doc.unsetIsFine = b.opts.Offline
		cluster.read(n)
		n.doc.unsetIsFine = false
	}}
}

func (b *builder) brokers() shape {
	const defaultPort = ":9092"
	return scalar(ofType("string"), "HOST:PORT with no scheme, or several with commas between them", func(text string) bool {
		addresses := strings.Fields(strings.ReplaceAll(text, ",", " "))
		for _, address := range addresses {
			if !strings.Contains(address, ":") {
				address += defaultPort
			}
			if !isHostPort(address) || strings.HasPrefix(address, ":") || strings.HasPrefix(address, "%") {
				return false
			}
			b.plan.Cluster.Brokers = append(b.plan.Cluster.Brokers, address)
		}
		return len(addresses) > 0
	})
}

// file is a path whose content goes to dst. Offline, or after a problem, dst stays nil.
func (b *builder) file(dst *[]byte) shape {
	var path string
	name := b.path(&path)
	return shape{name.schema, func(n *node) {
		name.read(n)
		if path == "" || b.opts.Offline {
			return
		}
		content, err := readFile(path)
		if err != nil {
			n.problem("cannot read "+n.name+": "+err.Error(), "check the path; a relative one starts at the topology's folder")
			return
		}
		*dst = content
	}}
}

func (b *builder) tls() shape {
	var (
		enabled       bool
		ca, cert, key []byte
	)
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	files := object(
		optional("ca_file", b.file(&ca), "A PEM file with the authorities to trust instead of the system's."),
		optional("cert_file", b.file(&cert), "A PEM file with this client's certificate, for mutual TLS."),
		optional("key_file", b.file(&key), "A PEM file with the certificate's private key, not encrypted."),
		optional("server_name", nonBlank("a host name", &config.ServerName),
			"The name to expect in the brokers' certificates. Default: each broker's host."),
	).then(func(n *node) {
		enabled = true
		needs(n, "cert_file", "key_file")
		needs(n, "key_file", "cert_file")
		trust(config, ca, n.get("ca_file"))
		identify(config, cert, key, n.get("cert_file"))
	})
	setting := either(boolean(&enabled), mappingNode, files)
	return shape{setting.schema, func(n *node) {
		if setting.read(n); enabled {
			b.plan.Cluster.TLS = config
		}
	}}
}

func trust(config *tls.Config, ca []byte, at *node) {
	if ca == nil {
		return
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(withoutBOM(ca)) {
		at.problem("ca_file holds no PEM certificate", "convert a JKS, PKCS #12 or DER file to PEM")
	}
}

func identify(config *tls.Config, cert, key []byte, at *node) {
	if cert == nil || key == nil {
		return
	}
	pair, err := tls.X509KeyPair(withoutBOM(cert), withoutBOM(key))
	if err != nil {
		at.problem("cert_file and key_file are not a usable pair: "+err.Error(), "give a PEM certificate and its unencrypted PEM key")
	}
	config.Certificates = []tls.Certificate{pair}
}

func (b *builder) sasl() shape {
	var (
		sasl     connection.SASL
		fromFile []byte
	)
	mechanisms := map[string]string{"plain": "plain", "scram-sha-256": "scram-sha-256", "scram-sha-512": "scram-sha-512"}
	return object(
		required("mechanism", choice(&sasl.Mechanism, mechanisms), "One of plain, scram-sha-256 and scram-sha-512."),
		required("username", nonBlank("a user name", &sasl.Username), "The user to log in as."),
		optional("password", password(&sasl.Password), "The password, best as a ${VARIABLE}."),
		optional("password_file", b.file(&fromFile), "A file that holds the password. Line breaks at its end are ignored."),
	).then(func(n *node) {
		b.plan.Cluster.SASL = &sasl
		exclusive(n, "password", "password_file")
		if n.get("password") == nil && n.get("password_file") == nil {
			n.keyProblem("sasl has no password", "add password or password_file")
		}
		if fromFile == nil {
			return
		}
		if sasl.Password = connection.Secret(strings.TrimRight(string(withoutBOM(fromFile)), "\r\n")); sasl.Password == "" {
			n.get("password_file").problem("password_file is empty", "put the password in it")
		}
	})
}

// password keeps the space around its value, and never shows it.
func password(dst *connection.Secret) shape {
	return shape{anyText, func(n *node) {
		text, ok := n.text("the password, in single quotes")
		if ok && text == "" {
			n.problem("password is empty", "set it, or remove sasl")
		}
		*dst = connection.Secret(text)
	}}
}
