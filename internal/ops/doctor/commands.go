package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/printable"
)

// tool is a command line for one of the scripts that come with Kafka.
func (e *exam) tool(name string, args ...string) string {
	cluster := e.plan.Cluster
	words := []string{"kafka-" + name + ".sh", "--bootstrap-server", strings.Join(cluster.Brokers, ",")}
	if cluster.TLS != nil || cluster.SASL != nil {
		words = append(words, "--command-config", "admin.properties")
	}
	return printable.ShellLine(append(words, args...)...)
}

func pairs(settings map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		list = append(list, name+"="+settings[name])
	}
	return list
}
