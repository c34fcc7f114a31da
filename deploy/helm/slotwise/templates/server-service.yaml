{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $part := list . "server" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "slotwise.name" $part }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
spec:
  type: {{ $server.service.type }}
  selector: {{- include "slotwise.selector" $part | nindent 4 }}
  ports:
  - {name: http, port: {{ $server.service.port }}, targetPort: http}
{{- if $server.ingress.enabled }}
{{- $host := (urlParse (required "an ingress needs server.publicUrl" $server.publicUrl)).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "slotwise.name" $part }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
  annotations: {{ toJson $server.ingress.annotations }}
spec:
  {{- with $server.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $server.ingress.tlsSecret }}
  tls:
  - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
  - host: {{ $host | quote }}
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service:
            name: {{ include "slotwise.name" $part }}
            port: {name: http}
{{- end }}
{{- end }}
