{{- define "clawguest.podRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# A Job deletes its pods at its deadline, and only the Job tells that from any other deletion.
- {apiGroups: [batch], resources: [jobs], verbs: [get]}
{{- end }}

{{- $account := include "clawguest.name" . }}
{{- /* Releases in two namespaces may have one name. */}}
{{- $role := printf "%s:%s" .Release.Namespace $account }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clawguest.metadata" . | nindent 2 }}
automountServiceAccountToken: {{ .Values.kubernetes.enabled }}
{{- if .Values.kubernetes.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "clawguest.labels" . | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  {{- if .Values.kubernetes.allNamespaces }}
  {{- include "clawguest.podRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "clawguest.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- if not .Values.kubernetes.allNamespaces }}
{{- $namespaces := include "clawguest.namespaces" . | splitList " " }}
{{- range .Values.kubernetes.fleets }}{{ $namespaces = append $namespaces .namespace }}{{ end }}
{{- range uniq $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $role }}
  namespace: {{ quote . }}
  labels:
    {{- include "clawguest.labels" $ | nindent 4 }}
rules:
  {{- include "clawguest.podRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $role }}
  namespace: {{ quote . }}
  labels:
    {{- include "clawguest.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
