apiVersion: 1
providers:
  - name: platestream
    folder: platestream
    options: {path: /etc/grafana/dashboards}
