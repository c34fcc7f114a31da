{{- $volume := .Values.server.volume }}
{{- if and .Values.server.enabled $volume.enabled (not $volume.existingClaim) }}
{{- $part := list . "server" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "slotwise.name" $part }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
  annotations:
    # Uninstalling must not take the runs and the secret key with it.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ $volume.size | quote }}}
{{- end }}
