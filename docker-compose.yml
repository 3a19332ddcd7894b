# The four secrets come from a file named .env beside this one; docs/deploy.md shows how to make it.
name: trimtab

x-trimtab: &trimtab
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6

services:
  trimtab:
    <<: *trimtab
    command: [serve]
    environment:
      TRIMTAB_DB: postgresql://trimtab@postgres/trimtab
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TRIMTAB_TOKEN: ${TRIMTAB_TOKEN:?set it in .env}
      TRIMTAB_READ_TOKEN: ${TRIMTAB_READ_TOKEN:?set it in .env}
    ports: ["127.0.0.1:8400:8400"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/readyz')"]

  simulator:
    <<: *trimtab
    command: [simulator]
    environment:
      TRIMTAB_TOKEN: ${TRIMTAB_TOKEN:?set it in .env}
    ports: ["127.0.0.1:8401:8401"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8401/readyz')"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: trimtab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trimtab]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    secrets: [trimtab_read_token]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/trimtab.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/trimtab.yml:ro
      - ./deploy/grafana/trimtab.json:/etc/grafana/dashboards/trimtab.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

secrets:
  trimtab_read_token:
    environment: TRIMTAB_READ_TOKEN

volumes:
  postgres:
  prometheus:
  grafana:
