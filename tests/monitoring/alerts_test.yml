# Each case has a series that must fire its alert, and one that must not.
rule_files: [../../config/prometheus/alerts.yml]

tests:
  - name: estimates
    interval: 1m
    input_series:
      - {series: 'bayestream_verdict{estimator="e",id="bad",instance="a"}', values: 1x10}
      - {series: 'bayestream_verdict{estimator="e",id="bad",instance="b"}', values: 1x10}
      - {series: 'bayestream_verdict{estimator="e",id="unsure"}', values: 0x10}
      - {series: 'bayestream_posterior_probability{estimator="e",probability="alert"}', values: 0.999x10}
      - {series: 'bayestream_posterior_probability{estimator="e",probability="good"}', values: 1x10}
      - {series: 'bayestream_posterior_probability{estimator="f",probability="alert"}', values: 0.9x10}
      - {series: 'bayestream_surprise_probability{estimator="e",id="spike"}', values: 0.000001x10}
      - {series: 'bayestream_surprise_probability{estimator="e",id="steady"}', values: 0.01x10}
    alert_rule_test:
      - alertname: BayestreamSurprise
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, estimator: e, id: spike}
            exp_annotations: {summary: A key of e is far from its recent past}
      - alertname: BayestreamAboveThreshold
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, estimator: e, id: bad}
            exp_annotations: {summary: A key of e is above its threshold}
      - alertname: BayestreamProbablyOutOfRange
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, estimator: e, probability: alert}
            exp_annotations: {summary: A key of e is probably in its alert range}

  - name: silence
    interval: 1m
    input_series:
      - {series: 'bayestream_events_total{estimator="dead"}', values: 5x30}
      - {series: 'bayestream_passed_over_total{estimator="dead"}', values: 0x30}
      - {series: 'bayestream_events_total{estimator="choosy"}', values: 5x30}
      - {series: 'bayestream_passed_over_total{estimator="choosy"}', values: 0+9x30}
      - {series: 'bayestream_events_total{estimator="busy",instance="idle"}', values: 0x30}
      - {series: 'bayestream_passed_over_total{estimator="busy",instance="idle"}', values: 0x30}
      - {series: 'bayestream_events_total{estimator="busy"}', values: 0+9x30}
      - {series: 'bayestream_passed_over_total{estimator="busy"}', values: 0x30}
    alert_rule_test:
      - alertname: BayestreamEstimatorSilent
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, estimator: dead}
            exp_annotations: {summary: dead has read nothing for 15 minutes}

  - name: lag
    interval: 1m
    input_series:
      - {series: 'bayestream_lag_records{topic="behind"}', values: 20000+5000x30}
      - {series: 'bayestream_lag_records{topic="catching-up"}', values: 900000-5000x30}
      - {series: 'bayestream_lag_records{topic="small"}', values: 0+10x30}
    alert_rule_test:
      - alertname: BayestreamLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, topic: behind}
            exp_annotations: {summary: The workers are falling behind on behind}

  - name: rejections
    interval: 1m
    input_series:
      - {series: 'bayestream_rejected_total{estimator="first",reason="missing"}', values: _x20 1x10}
      - {series: 'bayestream_rejected_total{estimator="again",reason="missing"}', values: 3x20 4x10}
      - {series: 'bayestream_rejected_total{estimator="long-ago",reason="missing"}', values: 7x30}
    alert_rule_test:
      - alertname: BayestreamRejecting
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, estimator: first, reason: missing}
            exp_annotations: {summary: "first is setting records aside: missing"}
          - exp_labels: {severity: warning, estimator: again, reason: missing}
            exp_annotations: {summary: "again is setting records aside: missing"}

  - name: workers
    interval: 1m
    input_series:
      - {series: 'bayestream_stalled{instance="stuck"}', values: 1x10}
      - {series: 'bayestream_stalled{instance="fine"}', values: 0x10}
      - {series: 'up{job="bayestream",instance="gone"}', values: 0x10}
      - {series: 'up{job="bayestream",instance="fine"}', values: 1x10}
    alert_rule_test:
      - alertname: BayestreamWorkerStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: stuck has work and makes no progress}
      - alertname: BayestreamWorkerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: bayestream, instance: gone}
            exp_annotations: {summary: A worker cannot be scraped}
      - alertname: BayestreamWorkerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: bayestream}
            exp_annotations: {summary: A worker cannot be scraped}
