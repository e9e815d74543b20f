# Scrapes one local instance, such as `eosproc demo --stay`: prometheus --config.file=deploy/prometheus.yaml
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: orders # one job for each topology
    static_configs:
      - targets: ["127.0.0.1:9464"]
