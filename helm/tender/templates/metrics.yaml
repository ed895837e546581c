{{- $name := printf "%s-operator" .Release.Name }}
{{- $labels := include "tender.labels" (list . "operator") }}
# Headless, because each replica must be scraped by itself: only the leader has the jobs' series.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  {{- if not .Values.metrics.serviceMonitor.enabled }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8081"
    prometheus.io/path: /metrics
  {{- end }}
spec:
  clusterIP: None
  selector: {{- include "tender.selector" (list . "operator") | nindent 4 }}
  ports:
  - {name: metrics, port: 8081, targetPort: health}
{{- with .Values.metrics.serviceMonitor }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (fromYaml $labels) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "tender.selector" (list $ "operator") | nindent 6 }}
  endpoints:
  # A job's series carry the job's namespace, not the operator's.
  - {port: metrics, interval: {{ .interval }}, honorLabels: true}
{{- end }}{{ end }}
{{- with .Values.metrics.prometheusRule }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (fromYaml $labels) .labels | toYaml | nindent 4 }}
spec: {{- $.Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}{{ end }}
