x-changes:
  - &insert
    key: {id: 1}
    value:
      op: c
      ts_ms: 1767225600500
      after: {id: 1, city: Oslo}
      source: {ts_ms: 1767225600000, gtid: "aaaa:41", file: log.999999, pos: 900, row: 0}
  - &update
    key: {id: 1}
    value:
      op: u
      ts_ms: 1767225601500
      after: {id: 1, city: Bergen}
      source: {ts_ms: 1767225601000, gtid: "aaaa:42", file: log.1000000, pos: 4, row: 0}
  - &delete
    key: {id: 1}
    value:
      op: d
      ts_ms: 1767225602500
      after: null
      source: {ts_ms: 1767225602000, gtid: "aaaa:43", file: log.1000000, pos: 30, row: 0}
  - &tombstone {key: {id: 1}, value: null}

cases:
  - name: a connector that starts over never takes a row back in time
    steps:
      - send:
          - *insert
          - *update
          - *insert
          - key: {id: 1}
            value:
              op: u
              ts_ms: 1767225609000
              after: {id: 1, city: Bergen}
              source: {ts_ms: 1767225601000, gtid: "aaaa:42", file: log.1000000, pos: 4, row: 0}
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

  - name: the binlog's number gets another digit within one millisecond
    steps:
      - send:
          - key: {id: 1}
            value: {op: c, after: {city: Oslo}, source: {ts_ms: 1767225600000, file: log.999999, pos: 900, row: 0}}
          - key: {id: 1}
            value: {op: u, after: {city: Bergen}, source: {ts_ms: 1767225600000, file: log.1000000, pos: 4, row: 0}}
      - expect:
          outputs:
            customers: [has: {city: Oslo}, has: {city: Bergen}]

  - name: after a failover to lower positions, new changes pass and old ones do not
    steps:
      - send:
          - *update
          - key: {id: 1}
            value: {op: u, after: {city: Molde}, source: {ts_ms: 1767225601000, gtid: "aaaa:43", file: log.000002, pos: 9, row: 0}}
          - key: {id: 1}
            value: {op: u, after: {city: Tromsø}, source: {ts_ms: 1767225660000, gtid: "bbbb:1", file: log.000002, pos: 70, row: 0}}
          - *update
      - expect:
          outputs:
            customers: [has: {city: Bergen}, has: {city: Molde}, has: {city: Tromsø}]
            stale-changes: [*update]

  - name: a change that was made during the snapshot follows it
    steps:
      - send:
          - key: {id: 1}
            value: {op: r, after: {city: Oslo}, source: {ts_ms: 1767225700000, gtid: null, file: log.999999, pos: 900, row: 0}}
          - *update
      - expect:
          outputs:
            customers: [has: {city: Oslo}, has: {city: Bergen}]
