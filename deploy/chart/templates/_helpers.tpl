{{- define "clawguest.name" -}}
{{ .Release.Name }}-hub
{{- end }}

{{- define "clawguest.selectorLabels" -}}
app.kubernetes.io/name: clawguest-hub
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "clawguest.labels" -}}
{{ include "clawguest.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* The name and labels of an object in the release's namespace. */}}
{{- define "clawguest.metadata" -}}
name: {{ include "clawguest.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "clawguest.labels" . | nindent 2 }}
{{- end }}

{{/* The namespaces in which agents run, with spaces between them. */}}
{{- define "clawguest.namespaces" -}}
{{ .Values.kubernetes.namespaces | default (list .Release.Namespace) | uniq | join " " }}
{{- end }}

{{/* Not empty if the hub uses PostgreSQL. */}}
{{- define "clawguest.postgres" -}}
{{ if or .Values.database.url .Values.database.existingSecret }}true{{ end }}
{{- end }}

{{/* The ConfigMaps that tell guests where the hub is. It takes the root context and the PEM of the CA. */}}
{{- define "clawguest.guestConfigMaps" -}}
{{- $ca := .ca }}
{{- with $root := .root }}
{{- $scheme := ternary "grpcs" "grpc" .Values.tls.enabled }}
{{- $service := printf "%s://%s.%s.svc:%d" $scheme (include "clawguest.name" .) .Release.Namespace (int .Values.service.port) }}
{{- range append (include "clawguest.namespaces" . | splitList " ") .Release.Namespace | uniq }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "clawguest.name" $root }}
  namespace: {{ quote . }}
  labels:
    {{- include "clawguest.labels" $root | nindent 4 }}
data:
  address: {{ $root.Values.guestAddress | default $service | quote }}
  {{- with $ca }}
  ca.crt: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
