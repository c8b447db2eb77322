# Several gateways over vLLM replicas, on a shared adapter volume. docs/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sayable
resources: [namespace.yaml, store.yaml, vllm.yaml, gateway.yaml]

images:
  - name: sayable
    newName: registry.example.com/sayable # Where you pushed the gateway's image.
    newTag: 0.1.0
  - name: vllm/vllm-openai
    newTag: v0.32.0

replicas:
  - { name: gateway, count: 3 }
  - { name: vllm, count: 2 } # Name each one in SAYABLE_UPSTREAM.

# A change here restarts the pods that use it, one at a time.
configMapGenerator:
  - name: gateway
    literals:
      # Each replica by its own name, since the gateway loads adapters into each and keeps a conversation on one.
      - SAYABLE_UPSTREAM=http://vllm-0.vllm:8000,http://vllm-1.vllm:8000
  - name: vllm
    literals:
      - MODEL=HuggingFaceTB/SmolLM2-360M-Instruct
