# yaml-language-server: $schema=../../topology.schema.json
name: bank
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

stages:
  - name: ledger
    source: {topic: movements}
    key: value.account
    state: {balance: 0.00}
    steps:
      # Clients may send a request twice. Credits need no check, because this stage writes each exactly once.
      - dedupe: {id: value.id, for: 7d}
        when: value.type != "credit"
      - require: >-
          (value.amount ?? 0) > 0 and
          (value.type in ["deposit", "credit"] or value.type == "transfer" and value.to != nil)
        else: {topic: invalid}
      - require: state.balance >= value.amount
        when: value.type == "transfer"
        else:
          topic: declined
          value: {id: value.id, amount: value.amount, balance: state.balance}
      - set:
          balance: 'value.type == "transfer" ? state.balance - value.amount : state.balance + value.amount'
    sinks:
      - topic: entries
        value: {id: value.id, type: value.type, amount: value.amount, balance: state.balance}
      # A transfer's credit commits together with its debit. The stage then reads it back under the payee's key.
      - topic: movements
        when: value.type == "transfer"
        key: value.to
        value: {id: value.id, type: '"credit"', account: value.to, from: key, amount: value.amount}
