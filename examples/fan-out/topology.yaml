# yaml-language-server: $schema=../../topology.schema.json
name: payments
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: fan-out
    source: {topic: payments}
    key: value.paymentId
    steps:
      - dedupe: {id: value.status}    # lets each status of a payment through only once
      - filter: value.status == "CAPTURED"
      - map: {fee: 'round(value.amount * 0.029 + 0.30, 2)'}
    sinks:
      - topic: customer-receipts
        key: value.customerId
        value: {payment: key, amount: value.amount}
      - topic: merchant-payouts
        key: value.merchantId
        value: {payment: key, fee: value.fee, net: value.amount - value.fee}
        headers: {currency: value.currency}
