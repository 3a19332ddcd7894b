apiVersion: 1
providers:
  - name: trimtab
    options:
      path: /etc/grafana/dashboards
