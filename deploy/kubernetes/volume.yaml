# The job manager's state, the checkpoints, and the jobs' files. Every pod must see the same ones, so name a storage
# class that offers ReadWriteMany and hard links, such as NFS or CephFS, if the default class does not.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tailrace-data
  labels: {app.kubernetes.io/name: tailrace}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
