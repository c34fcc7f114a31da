{{/* Takes a list of the chart's context and a part's name, as do the two below. */}}
{{- define "slotwise.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "slotwise.selector" -}}
app.kubernetes.io/name: slotwise
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "slotwise.labels" -}}
{{ include "slotwise.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "slotwise.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* These two meet the "restricted" Pod Security Standard. */}}
{{- define "slotwise.podSecurity" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
# Otherwise every start would open the folder's private files to the group again.
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "slotwise.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "slotwise.taskNamespace" -}}
{{ .Values.agent.tasks.namespace | default (include "slotwise.name" (list . "tasks")) }}
{{- end }}

{{- define "slotwise.tokenSecret" -}}
{{ .Values.agent.tokenSecret | default (include "slotwise.name" (list . "agent")) }}
{{- end }}
