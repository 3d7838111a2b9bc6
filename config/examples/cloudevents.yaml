# CloudEvents come in two modes. Keep the estimator that matches your producers.

estimators:
  # Structured: the value is the envelope, or an array of envelopes.
  #   {"specversion": "1.0", "type": "com.example.payment", "source": "/eu",
  #    "time": "2026-03-01T12:00:00Z", "data": {"state": "settled"}}
  structured:
    topic: payments
    model: bernoulli
    key: source
    where: {type: com.example.payment}
    fields:
      success: {field: data.state, in: [authorised, settled]}
    time: time

  # Binary: the value is the data, and the attributes are headers.
  #   ce_type: com.example.payment, ce_source: /eu, ce_time: 2026-03-01T12:00:00Z
  #   {"state": "settled"}
  binary:
    topic: payments-binary
    model: bernoulli
    key: $headers.ce_source
    where: {$headers.ce_type: com.example.payment}
    fields:
      success: {field: state, in: [authorised, settled]}
    time: $headers.ce_time
