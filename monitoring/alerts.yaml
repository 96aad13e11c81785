# Prometheus alert rules for the metrics of queries.yaml.

groups:
  - name: snowflake
    rules:
      - alert: SnowflakeBlocked
        expr: snowflake_can_generate == 0 unless snowflake_fixed_id_standby == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The server {{ $labels.instance }} cannot generate IDs.
          description: Inserts are waiting or failing. Run SELECT snowflake_next() to see the cause and the fix.

      - alert: SnowflakeCallsFailing
        expr: increase(snowflake_failed_calls_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Calls have failed on {{ $labels.instance }} in the last 5 minutes.
          description: The server log has the error of each call.

      - alert: SnowflakeDegraded
        expr: snowflake_degraded == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: The state of {{ $labels.instance }} is degraded.
          description: Fix the cause in snowflake_status.last_error. Do not reboot the host, because that invalidates the lease.

      - alert: SnowflakeLeaseExpiring
        expr: snowflake_lease_remaining_seconds < 600 and snowflake_degraded == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The lease of {{ $labels.instance }} ends in {{ $value | humanizeDuration }}.
          description: Inserts will fail then, unless the server can renew the lease. See snowflake_status.last_error.

      - alert: SnowflakeWorkerIdsLow
        expr: >-
          count by (pool_id, datacenter_id) (snowflake_datacenter_capacity)
          / max by (pool_id, datacenter_id) (snowflake_datacenter_capacity) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Servers hold {{ $value | humanizePercentage }} of the worker ids of datacenter {{ $labels.datacenter_id }}.
          description: A server that finds no free worker id cannot generate IDs. Give new servers another snowflake.datacenter_id.

      - alert: SnowflakeLayoutEnding
        expr: snowflake_layout_remaining_seconds < 365 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The layout of {{ $labels.instance }} ends in {{ $value | humanizeDuration }}.
          description: No ID can be generated after snowflake_status.layout_ends_at.

      - alert: SnowflakeMetricsMissing
        expr: last_over_time(snowflake_can_generate[1h]) unless snowflake_can_generate
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The server {{ $labels.instance }} no longer reports snowflake metrics.
          description: The other alerts cannot fire for it. See the log of postgres_exporter.
