# Prometheus alert rules for whypending itself. docs/monitoring.md says how to load them, and what to do for each.
# Route them around the bot: straight from Alertmanager to PagerDuty or to mail.
groups:
  - name: whypending
    rules:
      - alert: WhypendingDown
        expr: absent(whypending_in_progress)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of whypending can be scraped, so questions and escalations may be waiting.
      - alert: WhypendingNotReady
        expr: max by (job, part) (whypending_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of whypending can use {{ $labels.part }}. Its /readyz gives the reason.
      - alert: WhypendingPageDelayed
        expr: max by (job, way) (whypending_delivery_wait_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An escalation has waited {{ $value | humanizeDuration }} to be delivered ({{ $labels.way }}).
      - alert: WhypendingPageRefused
        expr: sum by (job, way) (increase(whypending_deliveries_total{outcome="refused"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An escalation's message was refused ({{ $labels.way }}), and will not be sent again.
      - alert: WhypendingSlackRefusesCalls
        expr: sum by (job) (increase(whypending_slack_lockouts_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Slack refuses calls because the token is revoked or lacks a scope. Run whypending doctor.
      - alert: WhypendingClusterOutOfTouch
        expr: min by (job, cluster) (abs(whypending_cache_age_seconds)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No replica of whypending has a current cache of {{ $labels.cluster }}.
      - alert: WhypendingRepoUnreadable
        expr: max by (job) (whypending_repo_unreadable) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: whypending cannot read its repo, and answers from the clusters alone.
      - alert: WhypendingSlowAnswers
        expr: histogram_quantile(0.9, sum by (job, le) (rate(whypending_answer_seconds_bucket[15m]))) > 10
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: One answer in ten takes whypending more than ten seconds.
      - alert: WhypendingBug
        expr: sum by (job) (increase(whypending_faults_total{source="bug"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: whypending met a fault of its own. Its log has the traceback.
