{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $part := list . "agent" }}
{{- $name := include "slotwise.name" $part }}
{{- $server := $agent.serverUrl }}
{{- if and (not $server) .Values.server.enabled }}
{{- $server = printf "http://%s.%s.svc:%v" (include "slotwise.name" (list . "server")) .Release.Namespace .Values.server.service.port }}
{{- end }}
{{- $settings := dict "pod-template.json" (toJson $agent.tasks.podTemplate) "authority.pem" $agent.authority }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
data: {{ toJson $settings }}
---
# Two agents with one identity must never run at once, which a Deployment does not promise.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
spec:
  # So that an upgrade also replaces an agent that has never been able to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "slotwise.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "slotwise.labels" $part | nindent 8 }}
      annotations:
        slotwise/settings: {{ toJson $settings | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{- include "slotwise.podSecurity" . | nindent 8 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: {{ toJson $agent.tolerations }}
      containers:
      - name: agent
        image: {{ include "slotwise.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - agent
        - --runtime=kubernetes
        - --data=/var/lib/slotwise/agent
        - --pod-template=/etc/slotwise/pod-template.json
        - {{ required "with no server of its own, the agent needs agent.serverUrl" $server | print "--server=" | quote }}
        - {{ include "slotwise.image" . | print "--sidecar-image=" | quote }}
        - {{ include "slotwise.taskNamespace" . | print "--namespace=" | quote }}
        {{- with $agent.nodes }}
        - {{ print "--node-selector=" . | quote }}
        {{- end }}
        {{- with $agent.tasks.storageClass }}
        - {{ print "--storage-class=" . | quote }}
        {{- end }}
        {{- if $agent.authority }}
        - --ca-file=/etc/slotwise/authority.pem
        {{- end }}
        env:
        - name: SLOTWISE_JOIN_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ include "slotwise.tokenSecret" . | quote }}, key: token}
        resources: {{ toJson $agent.resources }}
        securityContext: {{- include "slotwise.containerSecurity" . | nindent 10 }}
        volumeMounts:
        - {name: data, mountPath: /var/lib/slotwise}
        - {name: settings, mountPath: /etc/slotwise}
      volumes:
      - name: settings
        configMap: {name: {{ $name }}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- with $agent.volume.storageClass }}
      storageClassName: {{ . | quote }}
      {{- end }}
      resources:
        requests: {storage: {{ $agent.volume.size | quote }}}
{{- end }}
