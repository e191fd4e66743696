scrape_configs:
  - job_name: serfboard
    scrape_interval: 1m
    scrape_timeout: 30s
    authorization:
      # A copy of read.token from the store, which only Prometheus may read.
      credentials_file: /etc/prometheus/serfboard.token
    static_configs:
      - targets: ["127.0.0.1:8050"]
