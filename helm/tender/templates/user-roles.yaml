# These join the built-in roles, so that whoever may view or edit a namespace's Jobs may do so with TrainingJobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    {{- include "tender.labels" (list . "roles") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [tender.dev], resources: [trainingjobs, trainingjobs/status], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels:
    {{- include "tender.labels" (list . "roles") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [tender.dev], resources: [trainingjobs], verbs: [create, update, patch, delete, deletecollection]}
