# Prometheus alert rules for eosproc. Scrape each topology as a job of its own: a stage is known by job and stage.
groups:
  - name: eosproc
    rules:
      - alert: EosprocLag
        expr: |
          sum by (job, stage) (eosproc_lag_records) > 10000
          and
          sum by (job, stage) (eosproc_lag_records) > 60 * sum by (job, stage) (rate(eosproc_input_records_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} is more than a minute of work behind"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosproclag

      # Input waits and nothing commits, or the task does not get to run. resets() counts a restore's advances.
      - alert: EosprocTaskStalled
        expr: |
          max by (job, stage, task) (
            (time() - eosproc_last_commit_timestamp_seconds > 120 and eosproc_lag_records > 0)
            or
            (eosproc_task_phase{phase!="running"} == 1 unless ignoring (phase) resets(eosproc_restore_remaining_records[3m]) > 0)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} task {{ $labels.task }} commits nothing"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosproctaskstalled

      # Every instance has the first series, so a stage is missed for a day after its last one has gone.
      - alert: EosprocStageDown
        expr: count by (job, stage) (last_over_time(eosproc_aborts_total[1d])) unless count by (job, stage) (eosproc_task_phase)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} has no task on any instance"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocstagedown

      - alert: EosprocParkedKeys
        expr: sum by (job, stage) (eosproc_waiting_keys{reason="parked"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} has keys that wait for an operator"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocparkedkeys

      - alert: EosprocOldGap
        expr: max by (job, stage) (eosproc_oldest_gap_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} has a key that has missed a number for over 5 minutes"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocoldgap

      - alert: EosprocClockBehind
        expr: max by (job, stage) (eosproc_clock_behind_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} has deadlines on hold, as its clock is over 5 minutes behind"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocclockbehind

      # The second half sees a letter that an instance wrote just before it died.
      - alert: EosprocDeadLetters
        expr: |
          sum by (job, stage) (increase(eosproc_dead_letters_total[10m])) > 0
          or
          sum by (job, stage) (eosproc_open_dead_letters) > sum by (job, stage) (eosproc_open_dead_letters offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} wrote dead letters in the last 10 minutes"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocdeadletters

      - alert: EosprocStaleEvents
        expr: sum by (job, stage) (rate(eosproc_records_total{fate="stale"}[5m])) > 0.05 * sum by (job, stage) (rate(eosproc_records_total{fate!="forwarded"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} drops over 5% of its records as stale"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocstaleevents

      - alert: EosprocProducerRetries
        expr: sum by (job, stage) (increase(eosproc_producer_retries_total[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} keeps sending writes again"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocproducerretries

      - alert: EosprocUnderReplicated
        expr: max by (job, stage) (eosproc_under_replicated_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} uses partitions whose ISR has shrunk"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosprocunderreplicated

      - alert: EosprocLatency
        expr: histogram_quantile(0.99, sum by (job, stage, le) (rate(eosproc_end_to_end_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.stage }} takes over 5 s from input to commit, at p99"
          runbook_url: https://github.com/eosproc/eosproc/blob/main/docs/runbook.md#eosproclatency
