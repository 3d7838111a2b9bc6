# What `bayestream demo` runs: a shop's checkouts, and the requests that its services handle.
app: demo

estimators:
  conversion: # Which variant sells more?
    topic: checkouts
    model: bernoulli
    key: [country, variant]
    fields: {success: paid}
    prior: {alpha: 4, beta: 28}
    compare: {arm: variant, control: control}

  errors_per_minute: # What is the rate now, and is this spike real?
    topic: requests
    model: poisson
    key: service
    where: {status: {at_least: 500}}
    per: 1m
    half_life: 10s
    surprise: {window: 5s}

  latency_ms:
    topic: requests
    model: lognormal
    key: service
    fields: {value: ms}
    report:
      probabilities: {slow: [200, null]}

  canary: # Does a release fail more than 5% of its requests?
    model: bernoulli
    key: release
    fields: {success: failed}
    threshold: 0.05

  payment_methods:
    topic: checkouts
    model: categorical
    key: country
    fields: {category: method}
    categories: [card, wallet, transfer]
