x-movements:
  - &deposit  {value: {id: d1, type: deposit, account: ann, amount: 0.30}}
  - &transfer {value: {id: t1, type: transfer, account: ann, to: bob, amount: 0.10}}

cases:
  - name: a transfer debits one account and credits the other, to the cent
    steps:
      - send: [*deposit, *transfer, {value: {id: t2, type: transfer, account: ann, to: bob, amount: 0.20}}]
      - expect:
          outputs:
            entries:
              - {key: ann, value: {id: d1, type: deposit, amount: 0.30, balance: 0.30}}
              - {key: ann, value: {id: t1, type: transfer, amount: 0.10, balance: 0.20}}
              - {key: bob, value: {id: t1, type: credit, amount: 0.10, balance: 0.10}}
              - {key: ann, has: {id: t2, balance: 0}}
              - {key: bob, has: {id: t2, balance: 0.30}}

  - name: a repeated request moves money once
    steps:
      - send: [*deposit, *transfer]
      - restart: true
      - send: [*transfer, *deposit]
      - expect:
          keys: [{key: ann, state: {balance: 0.20}}, {key: bob, state: {balance: 0.10}}]

  - name: an overdraft is declined, and stays declined when it is repeated
    steps:
      - send: [*transfer, *deposit, *transfer]
      - expect:
          outputs:
            declined: [{key: ann, value: {id: t1, amount: 0.10, balance: 0.00}}]
            movements: []
          keys: [{key: ann, state: {balance: 0.30}}]

  - name: two payers may use the same id
    steps:
      - send:
          - *deposit
          - *transfer
          - value: {id: d1, type: deposit, account: cy, amount: 5}
          - value: {id: t1, type: transfer, account: cy, to: bob, amount: 5}
      - expect:
          keys: [{key: bob, state: {balance: 5.10}}]

  - name: a movement that makes no sense changes nothing
    steps:
      - send:
          - *deposit
          - value: {id: t3, type: transfer, account: ann, to: bob, amount: -5}
          - value: {id: t4, type: transfer, account: ann, amount: 0.10}
          - value: {id: t5, type: gift, account: ann, amount: 1}
      - expect:
          outputs:
            invalid: [has: {id: t3}, has: {id: t4}, has: {id: t5}]
          keys: [{key: ann, state: {balance: 0.30}}]

  - name: a repeat that waits out a long outage still moves money once
    steps:
      - send: *deposit
      - stop: true
      - send: *deposit
      - advance: 30d
      - start: true
      - expect:
          keys: [{key: ann, state: {balance: 0.30}}]

  - name: a repeat behind a long backlog does too
    steps:
      - send: *deposit
      - pause: movements
      - send: *deposit
      - advance: 30d
      - resume: movements
      - expect:
          keys: [{key: ann, state: {balance: 0.30}}]
