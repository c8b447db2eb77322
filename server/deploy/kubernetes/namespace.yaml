apiVersion: v1
kind: Namespace
metadata:
  name: sayable
  labels:
    pod-security.kubernetes.io/enforce: restricted
