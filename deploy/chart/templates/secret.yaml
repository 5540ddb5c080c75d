{{- if and .Values.existingSecret (or .Values.webhook.url .Values.database.url) }}
  {{- fail "with existingSecret the chart makes no Secret; put CLAWGUEST_WEBHOOK_URL in yours, and name the database with database.existingSecret" }}
{{- end }}
{{- if not .Values.existingSecret }}
{{- /* An upgrade keeps what the install generated. */}}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (include "clawguest.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "clawguest.metadata" . | nindent 2 }}
data:
  CLAWGUEST_HUB_SECRET: {{ get $old "CLAWGUEST_HUB_SECRET" | default (randAlphaNum 48 | b64enc) }}
  CLAWGUEST_OPERATOR_TOKEN: {{ get $old "CLAWGUEST_OPERATOR_TOKEN" | default (randAlphaNum 48 | b64enc) }}
  CLAWGUEST_WEBHOOK_SECRET: {{ get $old "CLAWGUEST_WEBHOOK_SECRET" | default (print "whsec_" (randBytes 32) | b64enc) }}
  {{- with .Values.webhook.url }}
  CLAWGUEST_WEBHOOK_URL: {{ b64enc . }}
  {{- end }}
  {{- with .Values.database.url }}
  CLAWGUEST_HUB_DATABASE: {{ b64enc . }}
  {{- end }}
{{- end }}
