# Example rules for [metrics] listen. The agent has applied its own grace periods, so these wait little.
groups:
  - name: master-dns-agent
    rules:
      - alert: MasterDnsStuck
        expr: master_dns_agent_condition{severity="critical"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is stuck: {{ $labels.code }}"
          description: "Run agentctl status on it, or agentctl explain {{ $labels.code }}."
      - alert: MasterDnsDegraded
        expr: master_dns_agent_condition{severity="warning"} == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is degraded: {{ $labels.code }}"
          description: "Its names still work, and the next replacement of a master may not."
      - alert: MasterDnsWritesOften
        expr: increase(master_dns_agent_route53_writes_total[1h]) > 12
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps changing its records"
          description: "Its API server flaps, or another tool writes the same names."
      - alert: MasterDnsAgentAbsent
        expr: absent(master_dns_agent_build_info)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "No master-dns-agent is being scraped"
