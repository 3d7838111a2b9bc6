apiVersion: 1

providers:
  - name: bayestream
    type: file
    options:
      path: /etc/grafana/dashboards
