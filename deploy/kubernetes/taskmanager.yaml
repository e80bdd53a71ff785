apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailrace-taskmanager
  labels: &labels {app.kubernetes.io/name: tailrace, app.kubernetes.io/component: taskmanager}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0} # The work of a pod that leaves has slots to go to.
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set variables whose names begin with TAILRACE_.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: secret
          secret:
            secretName: tailrace
            items: [{key: secret, path: secret}]
            defaultMode: 0440
        - {name: data, persistentVolumeClaim: {claimName: tailrace-data}}
        - {name: home, emptyDir: {}} # For compiled kernels.
        - {name: tmp, emptyDir: {}}
      terminationGracePeriodSeconds: 90 # It hands its work over at a checkpoint, which may take a minute.
      containers:
        - name: taskmanager
          image: tailrace:0.2.0 # Built from deploy/Dockerfile. Put your registry before it.
          args: [taskmanager, --data-ports, 6200-6299]
          env:
            - {name: TAILRACE_JOBMANAGER, value: "tailrace-jobmanager:6123"}
            - {name: TAILRACE_SLOTS, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
          # There is no liveness probe: a restart would not bring back a job manager that is away.
          readinessProbe:
            exec: {command: [tailrace, cluster, status]}
            periodSeconds: 20
            timeoutSeconds: 15
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: secret, mountPath: /etc/tailrace, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: home, mountPath: /home/tailrace}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
