x-captured: &captured
  headers: {traceparent: 00-abc-def-01, __TypeId__: com.example.Payment}
  value: {paymentId: 9007199254740993, status: CAPTURED, customerId: c-1, merchantId: m-7, amount: 19.99, currency: EUR}

cases:
  - name: a captured payment reaches its customer and its merchant once
    steps:
      - send: [{value: {paymentId: 9007199254740993, status: AUTHORIZED}}, *captured, *captured]
      - expect:
          outputs:
            customer-receipts:
              - key: c-1
                value: {payment: "9007199254740993", amount: 19.99}
            merchant-payouts:
              - key: m-7
                value: '{"payment":"9007199254740993","fee":0.88,"net":19.11}'
                headers: {currency: EUR, traceparent: 00-abc-def-01, __TypeId__: null}

  - name: both outputs are written, or neither
    steps:
      - send: {value: {paymentId: p2, status: CAPTURED, customerId: c-1, amount: 5.00}}
      - expect:
          outputs: {customer-receipts: [], merchant-payouts: []}
          dead_letters: [{key: p2, reason: rejected, error: value.merchantId}]
