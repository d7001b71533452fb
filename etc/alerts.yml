# Prometheus alert rules. The service raises its own alerts too, but cannot report that it is down.
groups:
  - name: duduclaw
    rules:
      - alert: DuduclawDown
        expr: up{job="duduclaw"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The service does not answer. See systemctl status duduclaw.

      - alert: DuduclawUnhealthy
        expr: duduclaw_healthy == 0 or duduclaw_inbox_readable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Work cannot move. Run duduclaw doctor.

      - alert: DuduclawRefusingWebhooks
        expr: increase(duduclaw_webhook_acks_total{outcome="not_accepted"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Webhooks got 503, and are lost unless LINE redelivers them. See journalctl -u duduclaw -p warning.

      - alert: DuduclawSlowAcknowledgements
        expr: histogram_quantile(0.99, rate(duduclaw_webhook_ack_seconds_bucket[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhooks take over 1 s, and LINE waits for 2 s. Look at the disk.

      - alert: DuduclawChatsBlocked
        expr: duduclaw_blocked_chats > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Chats wait for an operator. duduclaw status lists them.

      - alert: DuduclawBacklog
        expr: duduclaw_oldest_wait_seconds > 900 unless duduclaw_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited over 15 minutes. See duduclaw status.

      - alert: DuduclawProcessesDying
        expr: sum without (process) (increase(duduclaw_process_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Processes keep dying. See journalctl -u duduclaw EVENT=process_died.

      - alert: DuduclawPushQuotaLow
        expr: duduclaw_push_quota_remaining < 0.1 * duduclaw_push_quota_limit
        labels: {severity: warning}
        annotations:
          summary: Under a tenth of the month's Push quota is left. line_late_reply = "button" uses none.

      - alert: DuduclawRelayDisconnected
        # There is a relay process only where the relay is enabled.
        expr: relay_connected == 0 and on (job, instance) duduclaw_process_up{process="relay"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The relay is not connected, and what LINE sends meanwhile may be lost.

      - alert: DuduclawRelayLosingEvents
        expr: increase(relay_frames_total{outcome=~"not_accepted|bad_signature|too_large"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Events from the relay were not accepted. LINE will not send them again.
