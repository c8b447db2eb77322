apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: { app: gateway }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: gateway }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # Or the Service called `sayable` would set SAYABLE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # The pause before SIGTERM, then 25 s for replies to finish.
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000
        runAsGroup: 0
        fsGroup: 0
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: gateway }
      containers:
        - name: gateway
          image: sayable
          envFrom:
            - configMapRef: { name: gateway }
          env:
            - name: SAYABLE_API_KEY
              valueFrom:
                secretKeyRef: { name: keys, key: api }
            - name: SAYABLE_ADMIN_KEY
              valueFrom:
                secretKeyRef: { name: keys, key: admin }
            - name: SAYABLE_UPSTREAM_KEY
              valueFrom:
                secretKeyRef: { name: keys, key: engine }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Requests still arrive until every node has dropped this pod from the Service.
            preStop:
              sleep: { seconds: 10 }
          resources:
            # No CPU limit, since throttling would be heard as pauses in replies.
            requests: { cpu: "1", memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: adapters, mountPath: /data/adapters }
            - { name: uploads, mountPath: /tmp }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: uploads, emptyDir: {} }
        - name: adapters
          persistentVolumeClaim: { claimName: adapters }
---
apiVersion: v1
kind: Service
metadata:
  name: sayable
spec:
  selector: { app: gateway }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: gateway }
