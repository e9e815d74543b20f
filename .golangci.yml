version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    # What each layer must not know. A layer's own tests may wire it to the others.
    depguard:
      rules:
        processor:
          files: ["**/processor/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: the processor does not know Kafka}
            - {pkg: github.com/cockroachdb/pebble, desc: the processor does not know Pebble}
            - {pkg: github.com/eosproc/eosproc/txn, desc: the processor does not know Kafka}
            - {pkg: github.com/eosproc/eosproc/state, desc: the processor does not know Pebble}
        state:
          files: ["**/state/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: the store does not know Kafka}
        topology:
          files: ["**/topology/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: the topology does not know Kafka}
            - {pkg: github.com/cockroachdb/pebble, desc: the topology does not know Pebble}
            - {pkg: github.com/eosproc/eosproc/txn, desc: the topology does not know Kafka}
            - {pkg: github.com/eosproc/eosproc/state, desc: the topology does not know Pebble}
        txn:
          files: ["**/txn/**", "!$test"]
          deny:
            - {pkg: go.yaml.in/yaml, desc: txn runs a plan and does not know YAML}
            - {pkg: github.com/eosproc/eosproc/topology, desc: txn runs a plan and does not know YAML}
        # The load generator and the checker share no code with what they check.
        integration:
          files: ["**/test/integration/**", "**/test/chaos/**"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/twmb/franz-go
            - golang.org/x/sys/unix
            - github.com/eosproc/eosproc/test/chaos
            - github.com/eosproc/eosproc/test/integration
            - github.com/eosproc/eosproc/test/kit/apache
            - github.com/eosproc/eosproc/internal/embedded
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
