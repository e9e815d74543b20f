package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/stored"
)

func retryCommand(a *app) *cobra.Command {
	f := newWaitFlags(stored.Retry)
	var valueFile string
	cmd := &cobra.Command{
		Use:   "retry [KEY]",
		Short: "Try a key's failed record again",
		Long: "Try a key's failed record again now: the dead letter that has stopped (parked) the key, or the record that waits\n" +
			"for its next attempt. A dead letter with the reason conflict is left out, as it cannot pass without a new --value.\n" +
			"A call or handler that has been running for long is interrupted, and tried again once it has returned.\n" +
			"However often you run this, a record takes effect at most once, and a call that has succeeded is not made again.",
		Example: "  eosproc retry A1\n  eosproc retry A1 --value fixed.json\n  eosproc retry --all --reason exhausted",
		Args:    atMostOne("KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.all && cmd.Flags().Changed("value") {
				return usageErrorf("--value corrects one record, so it cannot go with --all; give a key or an --id instead")
			}
			if cmd.Flags().Changed("new-key") && (f.all || f.request.NewKey == "") {
				return usageErrorf("--new-key takes a step's name, and cannot go with --all; give a key or an --id")
			}
			err := f.readKey(args)
			if err == nil && cmd.Flags().Changed("value") {
				f.request.Value, err = readValue(a.stdin, valueFile)
			}
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), a)
		},
	}
	f.register(cmd)
	f.registerForce(cmd)
	cmd.Flags().StringVar(&f.request.NewKey, "new-key", "", "make the call of `STEP` again with a new idempotency key, even if it has succeeded or may have")
	cmd.Flags().StringVar(&valueFile, "value", "", "replace the record's value with the contents of `FILE`; - is standard input")
	return cmd
}

// readValue drops the byte-order mark and white space that an editor adds around JSON. Any other content stays as it is.
func readValue(in io.Reader, name string) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, usageErrorf("--value: %v", err)
		}
		defer file.Close()
		in = file
	}
	value, err := io.ReadAll(io.LimitReader(in, kafka.MaxRecordBytes+1))
	switch {
	case err != nil:
		return nil, usageErrorf("--value: %v", err)
	case len(value) > kafka.MaxRecordBytes:
		return nil, usageErrorf("--value: %s is larger than %d MiB", name, kafka.MaxRecordBytes>>20)
	case len(value) == 0:
		return nil, usageErrorf("--value: %s is empty; to go on without the record, use `eosproc skip`", name)
	case bytes.HasPrefix(value, []byte("\xff\xfe{\x00")), bytes.HasPrefix(value, []byte("\xfe\xff\x00{")):
		return nil, usageErrorf("--value: %s is UTF-16; save it as UTF-8", name)
	}
	switch trimmed := bytes.TrimSpace(bytes.TrimPrefix(value, []byte("\ufeff"))); {
	case string(trimmed) == "null":
		return nil, usageErrorf("--value: %s holds only null, which jq prints for a missing field; if the value is not UTF-8, take it from the field value_base64", name)
	case json.Valid(trimmed):
		return trimmed, nil
	}
	return value, nil
}
