package deploy

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/eosproc/eosproc/test/kit/installed"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsFireAndStayQuiet(t *testing.T) {
	promtool := installed.Program(t, "promtool")
	for _, args := range [][]string{{"check", "config", "prometheus.yaml"}, {"test", "rules", "alerts_test.yaml"}} {
		if out, err := exec.Command(promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

func TestEachAlertHasItsCasesAndItsRunbookSection(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "alerts.yaml")), &file); err != nil || len(file.Groups) != 1 {
		t.Fatalf("%d groups: %v", len(file.Groups), err)
	}
	cases, runbook := read(t, "alerts_test.yaml"), read(t, "../docs/runbook.md")
	for _, rule := range file.Groups[0].Rules {
		if !strings.Contains(cases, rule.Alert+" fires\n") || !strings.Contains(cases, rule.Alert+" is quiet") {
			t.Errorf("%s needs a case in which it fires, and one in which it is quiet", rule.Alert)
		}
		link := rule.Annotations["runbook_url"]
		if !strings.HasSuffix(link, "/docs/runbook.md#"+strings.ToLower(rule.Alert)) || !strings.Contains(runbook, "\n## "+rule.Alert+"\n") {
			t.Errorf("%s links to %q, which is not its section of the runbook", rule.Alert, link)
		}
	}
}
