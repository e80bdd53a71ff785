apiVersion: v1
kind: Service
metadata:
  name: tailrace-jobmanager
  labels: &labels {app.kubernetes.io/name: tailrace, app.kubernetes.io/component: jobmanager}
spec:
  selector: *labels
  ports: [{name: control, port: 6123, targetPort: control}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailrace-jobmanager
  labels: &labels {app.kubernetes.io/name: tailrace, app.kubernetes.io/component: jobmanager}
spec:
  replicas: 1
  strategy: {type: Recreate} # Two would be safe, but would take the jobs from each other in turn.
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
      containers:
        - name: jobmanager
          image: tailrace:0.2.0 # Built from deploy/Dockerfile. Put your registry before it.
          args: [jobmanager, --bind, "0.0.0.0:6123", --state-dir, /data/state]
          env: [{name: TAILRACE_JOBMANAGER, value: "127.0.0.1:6123"}]
          ports: [{name: control, containerPort: 6123}]
          startupProbe:
            tcpSocket: {port: control}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            tcpSocket: {port: control}
            periodSeconds: 5
          livenessProbe: # The port is open even if the job manager is stuck, so this asks it something.
            exec: {command: [tailrace, cluster, status]}
            periodSeconds: 20
            timeoutSeconds: 15
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: secret, mountPath: /etc/tailrace, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: home, mountPath: /home/tailrace}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
