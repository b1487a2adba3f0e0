# Example rules for Prometheus. Name this file under rule_files, and adjust the times to your jobs.
groups:
  - name: runvigil
    rules:
      - alert: RunvigilJobUnhealthy
        expr: runvigil_job_healthy == 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} has a problem: look at its status"

      # List the jobs that must pass every day.
      - alert: RunvigilNoRecentSuccess
        expr: time() - runvigil_job_last_success_timestamp_seconds{name=~"backup.*"} > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} last passed {{ $value | humanizeDuration }} ago"

      - alert: RunvigilLedgerStalled
        expr: runvigil_ledger_entries_stalled > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Stalled entries in the work ledger: {{ $value }}"

      # The last three are what the bot cannot tell you itself. Send them by another way than Telegram.
      - alert: RunvigilNotPolling
        expr: time() - runvigil_last_good_poll_timestamp_seconds > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The service is down, or cannot reach Telegram

      - alert: RunvigilMessagesStuck
        expr: runvigil_messages_waiting > 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "Messages that wait for Telegram, or for the hub: {{ $value }}"

      # With several machines, use up{job="runvigil"} == 0.
      - alert: RunvigilAbsent
        expr: absent(runvigil_runs_going)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No metrics come from runvigil
