global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml, alerts.yml]

# Scrape each gateway by its own address. Through a load balancer, their counters would be mixed up.
scrape_configs:
  - job_name: sayable
    static_configs:
      - targets: ["gateway:8080"]
