# yaml-language-server: $schema=../../topology.schema.json
name: billing
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: payments
    source: {topic: payment-requests, start: earliest}
    key: value.order
    order: {sequence: value.number}
    steps:
      - handler: book
        concurrency: 0                # the handler does no I/O, so it can run on the task's own goroutine
        else: {topic: declined}
      - name: gateway
        call:
          url: ${GATEWAY_URL}/{{ value.kind }}s
          body: {order: key, cents: value.cents}
    sinks:
      - topic: receipts
        when: false                   # only the handler writes here
    retry: [5s]
