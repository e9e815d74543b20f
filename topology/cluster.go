package topology

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/internal/yamlfile"
)

func (b *builder) cluster() setting.Shape {
	cluster := setting.Object(
		setting.Required("brokers", setting.Either(b.brokers(), setting.List, setting.NonEmpty(setting.ListOf("", b.brokers))),
			"The brokers to start from, as HOST:PORT. A list, or one comma-separated string."),
		setting.Optional("tls", b.tls(), "Whether to use TLS with the system's certificate authorities, or else the files to use for it.").Default("false"),
		setting.Optional("sasl", b.sasl(), "The credentials for Kafka."),
		setting.Optional("create_topics", setting.Bool(&b.plan.Cluster.CreateTopics),
			"Whether to create missing internal, sink and dead-letter topics.").Default("true"),
	)
	return cluster.ReadBy(func(n *setting.Node) {
		n.File.IgnoreUnset = b.opts.Offline
		cluster.Read(n)
		n.File.IgnoreUnset = false
	})
}

func (b *builder) brokers() setting.Shape {
	const defaultPort = ":9092"
	return setting.Value("text", setting.OfType("string"), "HOST:PORT with no scheme, or several with commas between them", func(text string) bool {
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
func (b *builder) file(dst *[]byte) setting.Shape {
	var path string
	return b.path(&path).Then(func(n *setting.Node) {
		if b.opts.Offline {
			return
		}
		content, err := yamlfile.Read(path)
		if err != nil {
			n.Problem("cannot read "+n.Name+": "+err.Error(), "check the path; a relative one starts at the topology's folder")
			return
		}
		*dst = content
	})
}

func (b *builder) tls() setting.Shape {
	var (
		enabled       bool
		ca, cert, key []byte
	)
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	files := setting.Object(
		setting.Optional("ca_file", b.file(&ca), "A PEM file with the authorities to trust instead of the system's."),
		setting.Optional("cert_file", b.file(&cert), "A PEM file with this client's certificate, for mutual TLS."),
		setting.Optional("key_file", b.file(&key), "A PEM file with the certificate's private key, not encrypted."),
		setting.Optional("server_name", setting.Text("a host name", &config.ServerName),
			"The name to expect in the brokers' certificates.").Otherwise("each broker's host"),
	).Then(func(n *setting.Node) {
		enabled = true
		setting.Needs(n, "cert_file", "key_file")
		setting.Needs(n, "key_file", "cert_file")
		trust(config, ca, n.Get("ca_file"))
		identify(config, cert, key, n.Get("cert_file"))
	})
	return setting.Either(setting.Bool(&enabled), setting.Mapping, files).Then(func(*setting.Node) {
		if enabled {
			b.plan.Cluster.TLS = config
		}
	})
}

func trust(config *tls.Config, ca []byte, at *setting.Node) {
	if ca == nil {
		return
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(yamlfile.WithoutBOM(ca)) {
		at.Problem("ca_file holds no PEM certificate", "convert a JKS, PKCS #12 or DER file to PEM")
	}
}

func identify(config *tls.Config, cert, key []byte, at *setting.Node) {
	if cert == nil || key == nil {
		return
	}
	pair, err := tls.X509KeyPair(yamlfile.WithoutBOM(cert), yamlfile.WithoutBOM(key))
	if err != nil {
		at.Problem("cert_file and key_file are not a usable pair: "+err.Error(), "give a PEM certificate and its unencrypted PEM key")
	}
	config.Certificates = []tls.Certificate{pair}
}

func (b *builder) sasl() setting.Shape {
	var (
		sasl     connection.SASL
		fromFile []byte
	)
	mechanisms := map[string]string{"plain": "plain", "scram-sha-256": "scram-sha-256", "scram-sha-512": "scram-sha-512"}
	return setting.Object(
		setting.Required("mechanism", setting.Choice(&sasl.Mechanism, mechanisms), "One of plain, scram-sha-256 and scram-sha-512."),
		setting.Required("username", setting.Text("a user name", &sasl.Username), "The user to log in as."),
		setting.Optional("password", password(&sasl.Password), "The password, best as a ${VARIABLE}."),
		setting.Optional("password_file", b.file(&fromFile), "A file that holds the password. Line breaks at its end are ignored."),
	).Then(func(n *setting.Node) {
		b.plan.Cluster.SASL = &sasl
		setting.Exclusive(n, "password", "password_file")
		if !n.Has("password", "password_file") {
			n.KeyProblem("sasl has no password", "add password or password_file")
		}
		if fromFile == nil {
			return
		}
		if sasl.Password = connection.Secret(strings.TrimRight(string(yamlfile.WithoutBOM(fromFile)), "\r\n")); sasl.Password == "" {
			n.Get("password_file").Problem("password_file is empty", "put the password in it")
		}
	})
}

// password keeps the space around its value, and never shows it.
func password(dst *connection.Secret) setting.Shape {
	return setting.Custom("text", setting.AnyText, func(n *setting.Node) {
		text, ok := n.Text("the password, in single quotes")
		if ok && text == "" {
			n.Problem("password is empty", "set it, or remove sasl")
		}
		*dst = connection.Secret(text)
	})
}
