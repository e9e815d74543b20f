# yaml-language-server: $schema=../../topology.schema.json
name: customers
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: current
    source:
      topic: shop.inventory.customers
      tombstones: drop                # the delete ahead of each already gives one
    order:
      latest: [value.source.file, value.source.pos, value.source.row]
      identity: [value.op, value.after]   # a change that is sent again has a new ts_ms
      stale_topic: stale-changes
    sinks:
      - topic: customers
        value: value.after            # null after a delete, and so a tombstone
