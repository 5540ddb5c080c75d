# Prometheus's alert rules for clawguest-hub. Test them with: promtool test rules alerts_test.yml
# Counters are each replica's own, so they are summed. Gauges are the fleet's, and every replica gives the same.
groups:
  - name: clawguest
    rules:
      - alert: ClawguestHubDown
        expr: absent(clawguest_healthy == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hub can store reports. Guests keep them meanwhile. Check the hub and its database.
      - alert: ClawguestReplicaUnhealthy
        expr: clawguest_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its database. Its log says why."
      - alert: ClawguestGuestsFailing
        expr: max by (class) (clawguest_guests_needing_attention) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} guests need attention for {{ $labels.class }}. The hub's page has the remedy."
      - alert: ClawguestFailureWave
        expr: sum by (class) (increase(clawguest_failures_total[10m])) > scalar(clamp_min(max(clawguest_guests_living) / 10, 10))
        labels: {severity: critical}
        annotations:
          summary: "Many guests fail with {{ $labels.class }}. Look for what they share: an image, a key or a provider."
      - alert: ClawguestRestartLoop
        expr: sum(increase(clawguest_restarts_total[10m])) > scalar(clamp_min(max(clawguest_guests_living) / 10, 10))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Agents keep restarting. /v1/failures says why.
      - alert: ClawguestTokensRefused
        expr: sum(rate(clawguest_refused_tokens_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The hub refuses guests' tokens. Its log names them. If the secret has changed, set CLAWGUEST_HUB_SECRET_PREVIOUS.
      - alert: ClawguestHubNearlyFull
        expr: max(clawguest_guests_living / clawguest_guests_limit) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub will soon refuse new guests. Raise --max-guests.
      - alert: ClawguestSlowDeliveries
        expr: histogram_quantile(0.99, sum by (le) (rate(clawguest_delivery_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Reports take more than a second to store. Check the database's disk and load.
      - alert: ClawguestWebhookStuck
        expr: max(clawguest_webhook_oldest_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: An event has waited 15 minutes for the webhook. The hub's log has its answers.
      - alert: ClawguestWebhookEventsLost
        expr: sum(increase(clawguest_webhook_results_total{result=~"dropped|abandoned"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook has not taken some events, and they will not be sent again. The hub's log names their guests.
      - alert: ClawguestPodsUnwatched
        expr: max(clawguest_kubernetes_watching) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub cannot watch its pods, so it will not learn why they end. Its log has the API server's answer.
