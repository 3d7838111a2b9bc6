# Rows of a table, captured by Debezium. Keep the estimator that matches your converter.
#
# Filter on `op`, or an updated row counts twice: c is an insert, and r a row of a snapshot.
# Leave out r if snapshots are ever repeated. Deletes fail the filter, and the tombstones that
# follow them are passed over.

estimators:
  # JsonConverter with schemas.enable=true wraps the change in `payload`.
  #   {"schema": {...}, "payload": {"op": "c", "after": {"shop": 7, "paid": 1}, "ts_ms": ...}}
  with-payload:
    topic: db.public.orders
    model: bernoulli
    key: payload.after.shop
    where: {payload.op: [c, r]}
    fields: {success: payload.after.paid}
    time: payload.ts_ms

  # With schemas.enable=false, or with Avro, the change is the value itself.
  #   {"op": "c", "after": {"shop": 7, "paid": 1}, "ts_ms": 1772366400000}
  without-payload:
    topic: db.public.orders-bare
    model: bernoulli
    key: after.shop
    where: {op: [c, r]}
    fields: {success: after.paid}
    time: ts_ms
