apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vllm
spec:
  serviceName: vllm
  podManagementPolicy: Parallel
  minReadySeconds: 30 # In an update, time for a new replica to get its adapters before the next one stops.
  selector:
    matchLabels: { app: vllm }
  template:
    metadata:
      labels: { app: vllm }
    spec:
      # Or the Service called `vllm` could set VLLM_PORT, which vLLM reads.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000
        runAsGroup: 0
        fsGroup: 0
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: vllm
          image: vllm/vllm-openai
          args:
            - $(MODEL)
            - --enable-lora
            - --max-loras=4
            - --max-cpu-loras=16
            - --max-lora-rank=64
            - --shutdown-timeout=25 # Without it, SIGTERM cuts off running replies.
            - --disable-uvicorn-access-log
          envFrom:
            - configMapRef: { name: vllm }
          env:
            - { name: VLLM_ALLOW_RUNTIME_LORA_UPDATING, value: "1" }
            - { name: VLLM_NO_USAGE_STATS, value: "1" }
            - name: VLLM_API_KEY
              valueFrom:
                secretKeyRef: { name: keys, key: engine }
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: { name: keys, key: huggingface, optional: true }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 10
            failureThreshold: 180 # Half an hour to download and load the model.
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "4", memory: 16Gi }
            limits: { nvidia.com/gpu: "1" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: adapters, mountPath: /data/adapters, readOnly: true }
            - { name: cache, mountPath: /home/vllm/.cache }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: adapters
          persistentVolumeClaim: { claimName: adapters }
        - name: shared-memory
          emptyDir: { medium: Memory, sizeLimit: 8Gi }
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: vllm
spec:
  clusterIP: None
  publishNotReadyAddresses: true # The gateways check each replica themselves.
  selector: { app: vllm }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vllm
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: vllm }
---
# vLLM's key doesn't cover all its routes, so only gateways may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vllm
spec:
  podSelector:
    matchLabels: { app: vllm }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: gateway }
      ports:
        - { port: 8000 }
