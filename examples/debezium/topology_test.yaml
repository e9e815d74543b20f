x-changes:
  - &insert
    key: {id: 1}
    value: {op: c, ts_ms: 1, after: {id: 1, city: Oslo}, source: {file: mysql-bin.000009, pos: 900, row: 0}}
  - &update
    key: {id: 1}
    value: {op: u, ts_ms: 2, after: {id: 1, city: Bergen}, source: {file: mysql-bin.000010, pos: 4, row: 0}}
  - &delete
    key: {id: 1}
    value: {op: d, ts_ms: 3, after: null, source: {file: mysql-bin.000010, pos: 30, row: 0}}
  - &tombstone {key: {id: 1}, value: null}

cases:
  - name: a connector that starts over never takes a row back in time
    steps:
      - send:
          - *insert
          - *update
          - *insert
          - key: {id: 1}
            value: {op: u, ts_ms: 9, after: {id: 1, city: Bergen}, source: {file: mysql-bin.000010, pos: 4, row: 0}}
      - expect:
          outputs:
            customers:
              - {key: {id: 1}, value: {id: 1, city: Oslo}}
              - {key: {id: 1}, value: {id: 1, city: Bergen}}
            stale-changes: [*insert]

  - name: a deleted row stays deleted
    steps:
      - send: [*insert, *delete, *tombstone]
      - restart: true
      - send: *update
      - expect:
          outputs:
            customers: [has: {city: Oslo}, *tombstone]
            stale-changes: [*update]
