# yaml-language-server: $schema=../../topology.schema.json
name: shop
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: orders
    source: {topic: order-events, start: earliest}
    key: value.orderNo
    order:
      sequence: value.sequenceNo
      last_when: state.status in ["DELIVERED", "CANCELLED"]
      forget_after: 30d
    steps:
      - transitions:
          event: value.eventType
          start: NEW
          states:
            NEW:     {ORDER_CREATED: CREATED}
            CREATED: {PAYMENT_SUCCESS: PAID, PAYMENT_FAILED: CREATED, ORDER_CANCELLED: CANCELLED}
            PAID:    {ORDER_SHIPPED: SHIPPED, ORDER_CANCELLED: CANCELLED}
            SHIPPED: {ORDER_DELIVERED: DELIVERED}
      - name: book-pickup
        when: value.eventType == "PAYMENT_SUCCESS"
        call:
          url: ${CARRIER_URL}/pickups/{{ key }}
          body: {order: key}
      - when: value.eventType == "PAYMENT_SUCCESS"
        set: {tracking: reply.body.tracking}
    sinks:
      - topic: order-status
        value: {status: state.status, tracking: state.tracking}
    retry: [1s, 1m]
