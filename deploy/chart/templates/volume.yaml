{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) (not (include "clawguest.postgres" .)) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "clawguest.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}
