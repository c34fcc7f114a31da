{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $part := list . "server" }}
{{- if and (gt (int $server.replicas) 1) $server.volume.enabled }}
{{- fail "servers cannot share a data folder: for several, set server.volume.enabled to false, and server.environmentSecret" }}
{{- end }}
{{- if not (or $server.volume.enabled $server.environmentSecret) }}
{{- fail "a server with no volume would lose everything with its Pod: set server.environmentSecret" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "slotwise.name" $part }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
spec:
  replicas: {{ $server.replicas }}
  {{- if $server.volume.enabled }}
  strategy: {type: Recreate}
  {{- else }}
  # A new server is not ready while an old one leads, so the old ones cannot wait for it.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  {{- end }}
  selector:
    matchLabels: {{- include "slotwise.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "slotwise.labels" $part | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named like one of the server's variables would set it.
      enableServiceLinks: false
      {{- with $server.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      securityContext: {{- include "slotwise.podSecurity" . | nindent 8 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $server.nodeSelector }}
      tolerations: {{ toJson $server.tolerations }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "slotwise.selector" $part | nindent 12 }}
      containers:
      - name: server
        image: {{ include "slotwise.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - server
        - --listen=0.0.0.0:7420
        - --data=/var/lib/slotwise/server
        {{- with $server.publicUrl }}
        - {{ print "--public-url=" . | quote }}
        {{- end }}
        {{- range $server.trustedProxies }}
        - {{ print "--trusted-proxy=" . | quote }}
        {{- end }}
        {{- with $server.environmentSecret }}
        envFrom:
        - secretRef: {name: {{ . | quote }}}
        {{- end }}
        {{- if not $server.volume.enabled }}
        # Named one by one, so that the Pod does not start if one is missing.
        env:
        {{- range list "SLOTWISE_DATABASE" "SLOTWISE_OBJECTS" "SLOTWISE_SECRET_KEY" }}
        - name: {{ . }}
          valueFrom:
            secretKeyRef: {name: {{ $server.environmentSecret | quote }}, key: {{ . }}}
        {{- end }}
        {{- end }}
        ports:
        - {name: http, containerPort: 7420}
        # An upgrade may have a large database to migrate.
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 900
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        # Every second, as this is how the Service finds a new leader.
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 1
          timeoutSeconds: 2
          failureThreshold: 2
        resources: {{ toJson $server.resources }}
        securityContext: {{- include "slotwise.containerSecurity" . | nindent 10 }}
        volumeMounts:
        - {name: data, mountPath: /var/lib/slotwise}
        - {name: scratch, mountPath: /tmp}
      volumes:
      - {name: scratch, emptyDir: {}}
      - name: data
        {{- if $server.volume.enabled }}
        persistentVolumeClaim:
          claimName: {{ $server.volume.existingClaim | default (include "slotwise.name" $part) | quote }}
        {{- else }}
        emptyDir: {}
        {{- end }}
{{- end }}
