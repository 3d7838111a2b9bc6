# What `bayestream demo` runs: a shop's checkouts, and the requests that its services handle.
app: demo

estimators:
  conversion:
    topic: checkouts
    model: bernoulli
    key: [country, variant]
    fields: {success: paid}
    report:
      probabilities: {over_12_percent: [0.12, null]}

  error_rate:
    topic: requests
    model: bernoulli
    key: service
    fields:
      success: {field: status, at_least: 500}

  latency_ms:
    topic: requests
    model: lognormal
    key: service
    fields: {value: ms}

  payment_methods:
    topic: checkouts
    model: categorical
    key: country
    fields: {category: method}
    categories: [card, wallet, transfer]

  canary:
    model: bernoulli
    key: release
    fields: {success: failed}
