global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: bayestream
    # Scrape every worker, never a load balancer: each exports only the keys that it owns.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 6066
        refresh_interval: 10s
    # With web.token:
    # authorization: {credentials_file: /run/secrets/bayestream-token}
