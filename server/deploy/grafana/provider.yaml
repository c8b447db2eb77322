apiVersion: 1
providers:
  - name: Sayable
    type: file
    options:
      path: /etc/grafana/dashboards
