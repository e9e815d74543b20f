env: {GATEWAY_URL: "https://gateway.example"}

cases:
  - name: refunds wait for their charge, and never exceed it
    steps:
      - calls:
          - request: {url: "https://gateway.example/charges", body: {order: A1, cents: 500}}
          - request: {url: "https://gateway.example/refunds", body: {order: A1, cents: 300}}
      - send:
          - value: {order: A1, number: 2, kind: refund, cents: 300}
          - value: {order: A1, number: 3, kind: refund, cents: 300}
          - value: {order: A1, number: 1, kind: charge, cents: 500}
      - expect:
          outputs:
            receipts: [{key: A1, has: {paid: 500}}, {key: A1, has: {paid: 200}}]
            declined: [has: {number: 3}]
          keys: [{key: A1, state: {paid: 200}}]

  - name: a charge that the gateway turns down is not booked
    steps:
      - calls: [reply: {status: 402}]
      - send: {value: {order: A1, number: 1, kind: charge, cents: 500}}
      - expect:
          outputs: {receipts: []}
          dead_letters: [{key: A1, reason: rejected, error: "402"}]
          keys: [{key: A1, state: {paid: null}}]

  - name: a bad request never reaches the gateway
    steps:
      - send: {value: {order: A1, number: 1, kind: charge, cents: -1}}
      - expect:
          dead_letters: [{reason: rejected, error: cents is -1}]
