{{- if .Values.agent.enabled }}
{{- $part := list . "agent" }}
{{- $name := include "slotwise.name" $part }}
{{- $tasks := include "slotwise.taskNamespace" . }}
{{- $everywhere := print .Release.Namespace "-" $name }}
{{- if .Values.agent.tasks.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $tasks | quote }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ .Values.agent.tasks.podSecurity | quote }}
  annotations:
    # Uninstalling must not take the shared volumes with it.
    helm.sh/resource-policy: keep
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $everywhere }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
rules:
# To know what the nodes have, and what other Pods hold of that.
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $everywhere }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $everywhere }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $tasks | quote }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
rules:
- {apiGroups: [""], resources: [pods], verbs: [create, get, delete]}
# To give a sidecar its orders. A WebSocket counts as a get, and since 1.35 as a create too.
- {apiGroups: [""], resources: [pods/attach], verbs: [get, create]}
# Registry logins, and shared volumes.
- {apiGroups: [""], resources: [secrets, persistentvolumeclaims], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $tasks | quote }}
  labels: {{- include "slotwise.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
