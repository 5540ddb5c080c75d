# Each rule must be quiet at the first time, and fire at the second. A value stands for a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: ClawguestHubDown
    interval: 1m
    input_series:
      - {series: 'clawguest_healthy{instance="a"}', values: 0x20}
      - {series: 'clawguest_healthy{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ClawguestHubDown, exp_alerts: []}
      - eval_time: 13m
        alertname: ClawguestHubDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No hub can store reports. Guests keep them meanwhile. Check the hub and its database.
  - name: ClawguestReplicaUnhealthy
    interval: 1m
    input_series:
      - {series: 'clawguest_healthy{instance="a"}', values: 1 0 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: ClawguestReplicaUnhealthy, exp_alerts: []}
      - eval_time: 11m
        alertname: ClawguestReplicaUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a cannot use its database. Its log says why."
  - name: ClawguestGuestsFailing
    interval: 1m
    input_series:
      - {series: 'clawguest_guests_needing_attention{instance="a", class="oom_killed"}', values: 3x20}
      - {series: 'clawguest_guests_needing_attention{instance="b", class="oom_killed"}', values: 3x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: ClawguestGuestsFailing, exp_alerts: []}
      - eval_time: 11m
        alertname: ClawguestGuestsFailing
        exp_alerts:
          - exp_labels: {severity: warning, class: oom_killed}
            exp_annotations:
              summary: "3 guests need attention for oom_killed. The hub's page has the remedy."
  - name: ClawguestFailureWave
    interval: 1m
    input_series:
      - {series: 'clawguest_guests_living', values: 1000x40}
      - {series: 'clawguest_failures_total{instance="a", class="model_auth"}', values: 0+2x20 48+8x20}
      - {series: 'clawguest_failures_total{instance="b", class="model_auth"}', values: 0+2x20 48+8x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: ClawguestFailureWave, exp_alerts: []}
      - eval_time: 35m
        alertname: ClawguestFailureWave
        exp_alerts:
          - exp_labels: {severity: critical, class: model_auth}
            exp_annotations:
              summary: "Many guests fail with model_auth. Look for what they share: an image, a key or a provider."
  - name: ClawguestRestartLoop
    interval: 1m
    input_series:
      - {series: 'clawguest_guests_living', values: 5x50}
      - {series: 'clawguest_restarts_total', values: 0x10 1x10 3+3x30}
    alert_rule_test:
      - {eval_time: 21m, alertname: ClawguestRestartLoop, exp_alerts: []}
      - eval_time: 45m
        alertname: ClawguestRestartLoop
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Agents keep restarting. /v1/failures says why.
  - name: ClawguestTokensRefused
    interval: 1m
    input_series:
      - {series: 'clawguest_refused_tokens_total', values: 0 1x20 2+7x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ClawguestTokensRefused, exp_alerts: []}
      - eval_time: 45m
        alertname: ClawguestTokensRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The hub refuses guests' tokens. Its log names them. If the secret has changed, set CLAWGUEST_HUB_SECRET_PREVIOUS.
  - name: ClawguestHubNearlyFull
    interval: 1m
    input_series:
      - {series: 'clawguest_guests_limit', values: 100x20}
      - {series: 'clawguest_guests_living', values: 90x9 95x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ClawguestHubNearlyFull, exp_alerts: []}
      - eval_time: 16m
        alertname: ClawguestHubNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The hub will soon refuse new guests. Raise --max-guests.
  - name: ClawguestSlowDeliveries
    interval: 1m
    input_series:
      - {series: 'clawguest_delivery_seconds_bucket{le="0.512"}', values: 0+100x20 2000x30}
      - {series: 'clawguest_delivery_seconds_bucket{le="4.096"}', values: 0+100x50}
      - {series: 'clawguest_delivery_seconds_bucket{le="+Inf"}', values: 0+100x50}
    alert_rule_test:
      - {eval_time: 20m, alertname: ClawguestSlowDeliveries, exp_alerts: []}
      - eval_time: 40m
        alertname: ClawguestSlowDeliveries
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Reports take more than a second to store. Check the database's disk and load.
  - name: ClawguestWebhookStuck
    interval: 1m
    input_series:
      - {series: 'clawguest_webhook_oldest_seconds', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: ClawguestWebhookStuck, exp_alerts: []}
      - eval_time: 16m
        alertname: ClawguestWebhookStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An event has waited 15 minutes for the webhook. The hub's log has its answers.
  - name: ClawguestWebhookEventsLost
    interval: 1m
    input_series:
      - {series: 'clawguest_webhook_results_total{result="refused"}', values: 0+1x20}
      - {series: 'clawguest_webhook_results_total{result="dropped"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: ClawguestWebhookEventsLost, exp_alerts: []}
      - eval_time: 12m
        alertname: ClawguestWebhookEventsLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The webhook has not taken some events, and they will not be sent again. The hub's log names their guests.
  - name: ClawguestPodsUnwatched
    interval: 1m
    input_series:
      - {series: 'clawguest_kubernetes_watching{instance="a"}', values: 0x30}
      - {series: 'clawguest_kubernetes_watching{instance="b"}', values: 1x10 0x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: ClawguestPodsUnwatched, exp_alerts: []}
      - eval_time: 20m
        alertname: ClawguestPodsUnwatched
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The hub cannot watch its pods, so it will not learn why they end. Its log has the API server's answer.
