# `eosproc test` runs these cases on topology.yaml, with no broker. docs/testing.md has the format.
x-events:
  - &created {value: {orderNo: A1, sequenceNo: 1, eventType: ORDER_CREATED}}
  - &paid    {value: {orderNo: A1, sequenceNo: 2, eventType: PAYMENT_SUCCESS, data: {merchantId: m-7, amount: 100.00}}}
  - &shipped {value: {orderNo: A1, sequenceNo: 3, eventType: ORDER_SHIPPED}}

cases:
  - name: shuffled and repeated events come out once, in order
    steps:
      - send: [*shipped, *created, *created]
      - expect:
          outputs:
            order-events-ordered: [*created]
          keys: [{key: A1, wait: gap, held: 1}]
      - restart: true
      - send: [*paid, *shipped]
      - expect:
          outputs:
            order-events-ordered: [*paid, *shipped]
            payment-result: [*paid]
            merchant-notification: [{key: m-7, value: {order: A1, amount: 100.00}}]
          keys: [{key: A1, state: {status: SHIPPED}, wait: none}]

  - name: an impossible event parks its order alone, until an operator corrects it
    steps:
      - send:
          - *created
          - value: {orderNo: A1, sequenceNo: 2, eventType: ORDER_DELIVERED}
          - *shipped
          - value: {orderNo: B2, sequenceNo: 1, eventType: ORDER_CREATED}
      - expect:
          outputs:
            order-events-ordered: [{key: A1}, {key: B2}]
          dead_letters: [{key: A1, reason: rejected, error: ORDER_DELIVERED}]
          keys: [{key: A1, wait: parked, held: 1}]
      - retry: {key: A1, <<: *paid}
      - expect:
          outputs:
            order-events-ordered: [*paid, *shipped]
