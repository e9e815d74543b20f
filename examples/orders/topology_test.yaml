env: {CARRIER_URL: "https://carrier.example"}

x-events:
  - &created   {value: {orderNo: A1, sequenceNo: 1, eventType: ORDER_CREATED}}
  - &paid      {value: {orderNo: A1, sequenceNo: 2, eventType: PAYMENT_SUCCESS}}
  - &cancelled {value: {orderNo: A1, sequenceNo: 3, eventType: ORDER_CANCELLED}}
x-booked: &booked
  request: {url: "https://carrier.example/pickups/A1", body: {order: A1}}
  reply: {body: {tracking: T-9}}

cases:
  - name: paid then cancelled, delivered in reverse, ends cancelled
    steps:
      - calls: [*booked]
      - send: [*cancelled, *paid, *created]
      - expect:
          outputs:
            order-status:
              - value: {status: CREATED, tracking: null}
              - value: {status: PAID, tracking: T-9}
              - value: {status: CANCELLED, tracking: T-9}

  - name: a call that fails twice holds its order, through a restart
    steps:
      - calls: [{reply: {status: 500}}, {error: connection refused}, *booked]
      - send: [*created, *paid, *cancelled]
      - advance: 1s
      - restart: true
      - advance: 59s
      - expect:
          outputs:
            order-status: [has: {status: CREATED}]
          keys: [{key: A1, state: {status: CREATED}, wait: retry, attempts: 2}]
      - advance: 1s
      - expect:
          outputs:
            order-status: [has: {status: PAID}, has: {status: CANCELLED}]

  - name: a call that keeps failing parks its order until an operator skips it
    steps:
      - calls: [{reply: {status: 500}, times: 3}]
      - send: [*created, *paid, *cancelled]
      - advance: 1h
      - expect:
          dead_letters: [{key: A1, reason: exhausted, attempts: 3, error: "500"}]
          keys: [{key: A1, wait: parked, held: 1}]
      - skip: A1
      - expect:
          keys: [{key: A1, state: {status: CANCELLED, tracking: null}, wait: none}]

  - name: a finished order is forgotten after 30 days
    steps:
      - send: [*created, {value: {orderNo: A1, sequenceNo: 2, eventType: ORDER_CANCELLED}}]
      - advance: 29d
      - expect:
          keys: [{key: A1, state: {status: CANCELLED}}]
      - advance: 1d
      - expect:
          keys: [{key: A1, state: {status: NEW}}]
