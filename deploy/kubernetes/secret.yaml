# Empty on purpose, since a secret from a public file would be none. The pods wait until it is filled:
#   printf '{"stringData": {"secret": "%s"}}' "$(openssl rand -hex 32)" | kubectl patch secret tailrace --patch-file /dev/stdin
# Applying this file again leaves the value alone.
apiVersion: v1
kind: Secret
metadata:
  name: tailrace
  labels: {app.kubernetes.io/name: tailrace}
type: Opaque
