# Conversion by country and variant, from flat JSON:
#   {"kind": "visit", "country": "NO", "variant": "a", "paid": true, "ts": "2026-03-01T12:00:00Z"}
#
# Try it on an export first:  bayestream check -c checkout.yaml --sample visits.csv

app: shop                           # the consumer group, and the prefix of our own topics
# kafka: {brokers: localhost:9092}  # without brokers, `run` is the embedded service

estimators:
  conversion:
    topic: checkouts                # default: the estimator's name
    model: bernoulli
    key: [country, variant]         # one posterior for each pair
    fields: {success: paid}         # role: path
    where: {kind: visit}            # other events are passed over
    time: ts                        # default: the record's timestamp
    prior: {alpha: 2, beta: 38}     # about 5%, worth 40 visits
    level: 0.9

  overall:                          # no key: one answer for the whole topic
    topic: checkouts                # estimators of one topic share one decoding
    model: bernoulli
    fields: {success: paid}
    where: {kind: visit}
