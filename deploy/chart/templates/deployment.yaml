{{- $name := include "clawguest.name" . }}
{{- $postgres := include "clawguest.postgres" . }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled }}
{{- $repository := required "set image.repository to your build of deploy/hub.Dockerfile; no image is published" .Values.image.repository }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
  {{- fail "replicas cannot share SQLite; set database.url or database.existingSecret to a PostgreSQL database" }}
{{- end }}
{{- if and .Values.database.url .Values.database.existingSecret }}
  {{- fail "set only one of database.url and database.existingSecret" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "clawguest.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    # One hub at a time can use a SQLite volume.
    type: {{ if $postgres }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "clawguest.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "clawguest.labels" . | nindent 8 }}
      annotations:
        # The hub reads these values from its Secret once, so a change must replace the pod.
        checksum/secret: {{ list .Values.webhook.url .Values.database.url | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: hub
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=:7070
            - --data=/data
            {{- if .Values.tls.enabled }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --behind-tls-proxy
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            {{- with .Values.publicURL }}
            - {{ print "--public-url=" . | quote }}
            {{- end }}
            {{- with .Values.kubernetes }}
            {{- if .enabled }}
            - --kubernetes
            - {{ print "--kubernetes-selector=" .selector | quote }}
            - {{ print "--kubernetes-audience=" .audience | quote }}
            {{- if not .allNamespaces }}
            {{- range include "clawguest.namespaces" $ | splitList " " }}
            - --kubernetes-namespace={{ . }}
            {{- end }}
            {{- end }}
            {{- range .fleets }}
            - {{ printf "--kubernetes-fleet=%s:%s:%s" .namespace .prefix .selector | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | default $name | quote }}}
          {{- if or .Values.database.existingSecret .Values.extraEnv }}
          env:
            {{- with .Values.database.existingSecret }}
            - name: CLAWGUEST_HUB_DATABASE
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.database.key }}}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: hub, containerPort: 7070}
          # An upgrade may first have a large database to migrate.
          startupProbe:
            httpGet: {path: /healthz, port: hub, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: hub, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 6
          # The page needs no database. A restart would not bring back one that is away.
          livenessProbe:
            httpGet: {path: /, port: hub, scheme: {{ $scheme }}}
            timeoutSeconds: 6
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if and .Values.persistence.enabled (not $postgres) }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ .Values.tls.existingSecret | default (print $name "-tls") | quote }}
            # The CA's key stays out of the pod.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
        {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
