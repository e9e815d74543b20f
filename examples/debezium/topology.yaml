# yaml-language-server: $schema=../../topology.schema.json
name: customers
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: current
    source:
      topic: shop.inventory.customers
      tombstones: drop                # Debezium sends a delete event before each tombstone, and the sink turns that into one
    order:
      latest:
        # These three are the same on every server, so they survive a failover.
        - '(value.source.ts_ms ?? 0) - (value.op == "r" ? 86400000 : 0)'   # the commit's time; see README.md for snapshots
        - last(split(value.source.gtid, ":")) ?? 0                   # the transaction's number
        - value.transaction.total_order ?? 0                         # the change's place in the transaction
        # These count only when the three above are equal.
        - last(numbersIn(value.source.file))   # as text, log.1000000 would come before log.999999
        - value.source.pos
        - value.source.row
      identity: [value.op, 'value.after ?? null']   # not the whole value, since a resent change has a new top-level ts_ms
      stale_topic: stale-changes
    sinks:
      - topic: customers
        value: value.after            # is null for a delete event, which writes a tombstone
