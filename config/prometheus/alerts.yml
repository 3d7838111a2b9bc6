groups:
  - name: bayestream-estimates
    rules:
      - alert: BayestreamAboveThreshold
        expr: max without (instance) (bayestream_verdict) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A key of {{ $labels.estimator }} is above its threshold"

      # For any estimator with a probability called `alert`, such as {alert: [0.05, null]}.
      - alert: BayestreamProbablyOutOfRange
        expr: max without (instance) (bayestream_posterior_probability{probability="alert"}) > 0.99
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A key of {{ $labels.estimator }} is probably in its alert range"

      - alert: BayestreamSurprise
        expr: max without (instance) (bayestream_surprise_probability) < 0.0001
        labels: {severity: warning}
        annotations:
          summary: "A key of {{ $labels.estimator }} is far from its recent past"

  - name: bayestream-pipeline
    rules:
      - alert: BayestreamEstimatorSilent
        expr: >
          sum by (job, estimator) (
            rate(bayestream_events_total[15m]) + rate(bayestream_passed_over_total[15m])
          ) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.estimator }} has read nothing for 15 minutes"

      - alert: BayestreamLagGrowing
        expr: >
          sum by (job, topic) (bayestream_lag_records) > 10000
          and deriv(sum by (job, topic) (bayestream_lag_records)[10m:30s]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The workers are falling behind on {{ $labels.topic }}"

      - alert: BayestreamRejecting
        # A reason's series begins at its first rejection, which `increase` cannot see.
        expr: >
          sum by (job, estimator, reason) (
            (bayestream_rejected_total unless bayestream_rejected_total offset 10m)
            or increase(bayestream_rejected_total[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.estimator }} is setting records aside: {{ $labels.reason }}"

      - alert: BayestreamWorkerStalled
        expr: bayestream_stalled == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has work and makes no progress"

      - alert: BayestreamWorkerDown
        expr: up{job="bayestream"} == 0 or absent(up{job="bayestream"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A worker cannot be scraped"
