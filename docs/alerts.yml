---
# Prometheus rules for the metrics of docs/monitoring.md.
groups:
  - name: keelson
    rules:
      - alert: KeelsonCertificateNearItsEnd
        expr: >-
          keelson_certificate_end_timestamp_seconds - time()
          < (keelson_certificate_end_timestamp_seconds - keelson_certificate_start_timestamp_seconds) / 12
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.instance }} is in the last twelfth of its life."
      - alert: KeelsonBackupOverdue
        expr: time() > keelson_backup_due_timestamp_seconds
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has missed its scheduled backups."
      - alert: KeelsonTimerFailed
        expr: keelson_timer_failed == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.timer }} on {{ $labels.instance }} is stopped or has failed."
      - alert: KeelsonMetricsStale
        expr: time() - keelson_metrics_timestamp_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "keelson-metrics.timer on {{ $labels.instance }} no longer writes these metrics."
