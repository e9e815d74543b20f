package topic

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Configure changes one setting of a topic. The brokers learn of the change a moment later.
func Configure(ctx context.Context, admin *kadm.Client, topic, setting, value string) error {
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: setting, Value: &value}}, topic)
	for _, response := range altered {
		err = cmp.Or(err, response.Err)
	}
	if err != nil {
		return fmt.Errorf("set %s of topic %q: %w", setting, topic, err)
	}
	return nil
}
