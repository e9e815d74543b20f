package apache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Listener is a kind of connection that brokers accept.
type Listener string

// All but Plain need Options.Users. MutualTLS demands a client certificate, and the last two a password.
const (
	Plain     Listener = "PLAIN"
	TLS       Listener = "TLS"
	MutualTLS Listener = "MTLS"
	SASL      Listener = "SASL"
	SASLOnTLS Listener = "SASLTLS"

	controller Listener = "CONTROLLER"
)

var protocols = map[Listener]string{
	controller: "PLAINTEXT", Plain: "PLAINTEXT", TLS: "SSL", MutualTLS: "SSL", SASL: "SASL_PLAINTEXT", SASLOnTLS: "SASL_SSL",
}

func (c *Cluster) listeners() []Listener {
	if len(c.options.Users) == 0 {
		return []Listener{controller, Plain}
	}
	return slices.Sorted(maps.Keys(protocols))
}

// placeBrokers gives each broker a folder and its ports, holding every port until all are chosen.
func (c *Cluster) placeBrokers() error {
	for id := range c.options.Brokers {
		b := &broker{id: id, dir: filepath.Join(c.options.Dir, fmt.Sprint("broker-", id)), addrs: map[Listener]string{}}
		for _, listener := range c.listeners() {
			port := 0
			if listener == Plain && c.options.Port != 0 {
				port = c.options.Port + id
			}
			held, err := Listen(port)
			if err != nil {
				return fmt.Errorf("%w: stop what uses the port, or choose another", err)
			}
			defer held.Close()
			b.addrs[listener] = held.Addr().String()
		}
		for _, proxy := range c.options.Proxies {
			held, err := Listen(0)
			if err != nil {
				return err
			}
			defer held.Close()
			advertised, err := proxy(id, held.Addr().String())
			if err != nil {
				return err
			}
			b.proxied = append(b.proxied, proxiedListener{held.Addr().String(), advertised})
		}
		c.brokers = append(c.brokers, b)
	}
	return nil
}

// Listen opens a port on loopback. For 0 it picks a free one below the range that outgoing connections
// draw from, so that the port stays free between closing it here and opening it in another process.
func Listen(port int) (held net.Listener, err error) {
	if port != 0 {
		return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	}
	for range 20 {
		if held, err = Listen(12000 + rand.IntN(20000)); err == nil {
			break
		}
	}
	return held, err
}

// settings is the broker's properties file.
func (c *Cluster) settings(b *broker) []byte {
	replicas := min(len(c.brokers), 3)
	settings := map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  strconv.Itoa(b.id),
		"log.dirs":                                 b.dataDir(),
		"group.initial.rebalance.delay.ms":         "0",
		"default.replication.factor":               strconv.Itoa(replicas),
		"offsets.topic.num.partitions":             "8",
		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.num.partitions":     "8",
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"transaction.state.log.min.isr":            strconv.Itoa(min(replicas, 2)),
	}
	if b.id >= c.options.Voters {
		settings["process.roles"] = "broker"
	}
	maps.Copy(settings, c.networkSettings(b))
	if len(c.options.Users) > 0 {
		maps.Copy(settings, c.securitySettings())
	}
	maps.Copy(settings, c.options.Properties)

	var file []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		file = fmt.Appendf(file, "%s=%s\n", name, strings.ReplaceAll(settings[name], `\`, `\\`))
	}
	return file
}

func (c *Cluster) networkSettings(b *broker) map[string]string {
	var voters, bound, advertised, mapped []string
	for _, voter := range c.brokers[:c.options.Voters] {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.id, voter.addrs[controller]))
	}
	for _, listener := range c.listeners() {
		url := fmt.Sprintf("%s://%s", listener, b.addrs[listener])
		if listener != controller || b.id < c.options.Voters {
			bound = append(bound, url)
		}
		if listener != controller {
			advertised = append(advertised, url)
		}
		mapped = append(mapped, fmt.Sprintf("%s:%s", listener, protocols[listener]))
	}
	for i, listener := range b.proxied {
		name := fmt.Sprint("PROXIED", i)
		bound, advertised = append(bound, name+"://"+listener.bound), append(advertised, name+"://"+listener.advertised)
		mapped = append(mapped, name+":PLAINTEXT")
	}
	return map[string]string{
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      string(controller),
		"inter.broker.listener.name":     string(Plain),
		"listeners":                      strings.Join(bound, ","),
		"advertised.listeners":           strings.Join(advertised, ","),
		"listener.security.protocol.map": strings.Join(mapped, ","),
	}
}
