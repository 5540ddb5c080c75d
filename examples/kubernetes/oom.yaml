# A pod that runs out of memory on purpose, to check an installation. The Job and the Deployment explain each part.
apiVersion: v1
kind: Pod
metadata:
  name: oom
  labels:
    clawguest/guest: "true"
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  initContainers:
    - name: clawguest
      image: registry.example.com/clawguest:0.1.0-dev
      args: [install, /clawguest]
      volumeMounts:
        - {name: clawguest, mountPath: /clawguest}
  containers:
    - name: agent
      image: busybox:1
      # Without the guard, the kernel kills the guest together with the command.
      command: [/clawguest/clawguest, run, --memory-guard=off, --]
      args: [sh, -c, "sleep 5; dd if=/dev/zero of=/dev/null bs=1G count=1"]
      env:
        - {name: CLAWGUEST_STATE_DIR, value: /clawguest/state}
        - name: CLAWGUEST_HUB
          valueFrom: {configMapKeyRef: {name: clawguest-hub, key: address}}
        - {name: CLAWGUEST_HUB_CA, value: /var/run/clawguest/ca.crt}
        - {name: CLAWGUEST_HUB_TOKEN_FILE, value: /var/run/clawguest/token}
      volumeMounts:
        - {name: clawguest, mountPath: /clawguest}
        - {name: hub, mountPath: /var/run/clawguest, readOnly: true}
      resources:
        requests: {cpu: 10m}
        limits: {memory: 256Mi}
  volumes:
    - name: clawguest
      emptyDir: {}
    - name: hub
      projected:
        sources:
          - serviceAccountToken: {audience: clawguest, path: token}
          - configMap: {name: clawguest-hub}
