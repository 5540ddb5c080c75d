apiVersion: v1
kind: Service
metadata:
  {{- include "clawguest.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "clawguest.selectorLabels" . | nindent 4 }}
  ports:
    - {name: hub, port: {{ int .Values.service.port }}, targetPort: hub}
