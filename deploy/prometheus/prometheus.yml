global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: trimtab
    authorization:
      credentials_file: /run/secrets/trimtab_read_token
    static_configs:
      - targets: ["trimtab:8400"]

  # One for each sidecar that was started with --metrics on an address that Prometheus can reach.
  - job_name: trimtab-sidecar
    static_configs:
      - targets: []
