# The adapter store. Its storage class must give ReadWriteMany and file locks, as NFS 4 and CephFS do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: adapters
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 20Gi }
