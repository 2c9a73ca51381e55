# Alerts on the metrics of `mtsanalyze watch` and `mtsanalyze lag`. Name this file under `rule_files`.
groups:
  - name: mtsanalyze
    rules:
      - alert: ReplicaLagging
        expr: >-
          mtsanalyze_lag_seconds - (mtsanalyze_baseline_lag_seconds or 0 * mtsanalyze_lag_seconds)
          > mtsanalyze_acceptable_lag_seconds
          unless ignoring (reason) mtsanalyze_lag_reason{reason="delayed"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is {{ $value | humanizeDuration }} behind."
          description: "`mtsanalyze lag` on this replica says why, and what to do."

      # A stopped applier reports no lag at all, so the alert above would stay silent.
      - alert: ReplicaBlocked
        expr: mtsanalyze_lag_reason{reason=~"applier-stopped|receiver|lock|retries|replica-stall"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} is held up ({{ $labels.reason }}), and more workers will not help."
          description: "`mtsanalyze lag` on this replica says by what, and what to do."

      # Over ten minutes, since a replica absorbs a short burst.
      - alert: ReplicaHeadroomLow
        expr: >-
          avg_over_time(mtsanalyze_capacity_transactions_per_second[10m]) / rate(mtsanalyze_transactions_total[10m])
          < 1.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'A replica can apply only {{ $value | printf "%.1f" }} times what {{ $labels.target }} writes.'
          description: "Below 1 it falls behind. `mtsanalyze analyze` on these logs says what would make room."

      # These two are silent on a quiet server, where a serial load does no harm.
      - alert: ReplicationSpeedupDropped
        expr: >-
          avg_over_time(mtsanalyze_speedup_ratio[30m]) / avg_over_time(mtsanalyze_speedup_ratio[30m] offset 1d) < 0.6
          and rate(mtsanalyze_transactions_total[30m]) > 50
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The load on {{ $labels.target }} has {{ $value | humanizePercentage }} of yesterday's parallelism."
          description: "`mtsanalyze compare` on the analyses of both days names the tables behind the change."

      - alert: ReplicationCauseDominates
        expr: >-
          avg_over_time(mtsanalyze_time_lost_ratio[30m]) > 0.5
          and ignoring (cause) rate(mtsanalyze_transactions_total[30m]) > 50
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.cause }} on {{ $labels.target }} costs {{ $value | humanizePercentage }} of apply time."
          description: "`mtsanalyze analyze` on these logs names the table and the statement."

      # A text file outlives the process that wrote it.
      - alert: MtsanalyzeNotReporting
        expr: mtsanalyze_up == 0 or time() - mtsanalyze_last_update_timestamp_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "`mtsanalyze {{ $labels.command }}` has no fresh figures for {{ $labels.target }}."
          description: "The other alerts cannot be trusted meanwhile. Its standard error says what is wrong."
