{{- /* The guests' ConfigMaps are made here too, since each call of genCA gives another CA. */}}
{{- $name := include "clawguest.name" . }}
{{- $pem := "" }}
{{- if and .Values.tls.enabled .Values.tls.existingSecret }}
  {{- $given := (lookup "v1" "Secret" .Release.Namespace .Values.tls.existingSecret).data | default dict }}
  {{- $pem = .Values.tls.ca | default (get $given "ca.crt" | b64dec) }}
{{- else if .Values.tls.enabled }}
  {{- $service := printf "%s.%s" $name .Release.Namespace }}
  {{- $all := concat (list $name $service (print $service ".svc") (print $service ".svc.cluster.local") "localhost" "127.0.0.1") .Values.tls.extraNames }}
  {{- with .Values.publicURL }}{{ $all = append $all (urlParse .).hostname }}{{ end }}
  {{- with .Values.guestAddress }}{{ $all = append $all (urlParse .).hostname }}{{ end }}
  {{- $all = uniq $all }}
  {{- $addresses := list }}
  {{- $hosts := list }}
  {{- range $all }}
    {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $hosts = append $hosts . }}{{ end }}
  {{- end }}

  {{- /* An upgrade keeps the CA, which running guests trust, and signs a new certificate only for new names. */}}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace (print $name "-tls")).data | default dict }}
  {{- $names := join " " $all | b64enc }}
  {{- if ne (get $data "names") $names }}
    {{- $ca := "" }}
    {{- if hasKey $data "ca.key" }}
      {{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
    {{- else }}
      {{- $ca = genCA (print $name " CA") 3650 }}
    {{- end }}
    {{- $leaf := genSignedCert $name $addresses $hosts 3650 $ca }}
    {{- $data = dict "names" $names "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
  {{- end }}
  {{- $pem = get $data "ca.crt" | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "clawguest.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{ include "clawguest.guestConfigMaps" (dict "root" . "ca" $pem) }}
