# yaml-language-server: $schema=topology.schema.json
#
# Order events arrive shuffled and repeated. This topology writes each order's events once, by sequence number.
# An input looks like this:
#   {"orderNo":"A1","eventType":"PAYMENT_SUCCESS","sequenceNo":2,"data":{"merchantId":"m-7","amount":100.00}}
# docs/topology.md lists every setting; `eosproc lint` checks this file.
name: orders
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
state_dir: ./data
memory: 1GiB
http: 127.0.0.1:9464

stages:
  - name: sequencer
    source:
      topic: order-events
      start: earliest
    key: value.orderNo              # each order has its own sequence and state
    order:
      sequence: value.sequenceNo    # 1, 2, 3, ...; an early event waits for the numbers before it
    steps:
      - transitions:                # an event that the order's status does not allow becomes a dead letter
          event: value.eventType
          start: NEW
          states:
            NEW:     {ORDER_CREATED: CREATED}
            CREATED: {PAYMENT_SUCCESS: PAID, PAYMENT_FAILED: CREATED, ORDER_CANCELLED: CANCELLED}
            PAID:    {ORDER_SHIPPED: SHIPPED, ORDER_CANCELLED: CANCELLED}
            SHIPPED: {ORDER_DELIVERED: DELIVERED}
    sinks:
      - topic: order-events-ordered # gets every event, byte for byte
      - topic: payment-result
        when: value.eventType startsWith "PAYMENT_"
      - topic: merchant-notification
        when: value.eventType == "PAYMENT_SUCCESS"
        key: value.data.merchantId
        value: {order: key, amount: value.data.amount}
    retry: [1s, 5s, 10s, 30s, 60s]
    commit_interval: auto
    dead_letter:
      topic: order-dead-letter      # gets failed events; the order's later events wait for `eosproc retry` or `skip`
