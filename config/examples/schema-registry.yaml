# Avro or JSON Schema from Confluent's serializers. Needs: pip install 'bayestream[registry]'
# Each record is read with the schema that it was written in, so schemas may evolve.

kafka: {brokers: localhost:9092}

registry:
  url: https://localhost:8081
  username: bayestream
  password: {env: REGISTRY_PASSWORD}   # or {file: /run/secrets/registry}

estimators:
  faults:
    topic: machine-reports
    model: poisson
    key: $key                          # the record's key, as text
    fields: {count: faults, exposure: hours}
