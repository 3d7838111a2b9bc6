# Availability and speed by route, from a web server's JSON log:
#   {"time": "01/Mar/2026:12:00:00 +0100", "request": {"method": "GET", "path": "/api/cart"},
#    "status": "200", "request_time": "0.042"}
# Few events carry a ready boolean, so each outcome here is a condition.

estimators:
  availability:
    topic: access-log
    model: bernoulli
    key: [request.method, request.path]
    fields:
      success: {field: status, below: 500}
    where:
      request.path: {starts_with: /api/}
    time: time

  fast:
    topic: access-log
    model: bernoulli
    key: request.path
    fields:
      success: {field: request_time, at_most: 0.3}
    where:                          # every test must hold
      request.path: {starts_with: /api/}
      status: {at_least: 200, below: 300}
    time: time
