# An OpenClaw gateway that Kubernetes keeps running, in an image that has no clawguest.
# It needs the hub's chart, installed as "clawguest" for this namespace, and a Secret "model" with the provider's key.
# Replace the two images that start with registry.example.com, and the repository.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels:
        app: gateway
        # The hub watches the pods with this label, and accepts only their tokens.
        clawguest/guest: "true"
    spec:
      # The agent gets no token for the Kubernetes API. The one below is valid only at the hub.
      automountServiceAccountToken: false
      initContainers:
        - name: clawguest
          # Built from deploy/guest.Dockerfile.
          image: registry.example.com/clawguest:0.1.0-dev
          args: [install, /clawguest]
          volumeMounts:
            - {name: clawguest, mountPath: /clawguest}
        # A native sidecar starts before the agent, and stops after it.
        - name: redis
          image: redis:7
          restartPolicy: Always
      containers:
        - name: agent
          # Any image with OpenClaw, an openclaw.json, claw-bridge, git and a CA bundle.
          image: registry.example.com/agent:1
          command: [/clawguest/clawguest]
          args:
            - run
            - --clone
            - --repo=acme/api
            - --restart=on-failure
            - --sidecar=bridge=claw-bridge
            - --termination-log=/dev/termination-log
            - --
            - openclaw
            - gateway
            - run
          envFrom:
            - secretRef: {name: model}
          # These are variables and not flags, since the probe needs them too.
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
            limits: {memory: 4Gi, cpu: "2"}
          # Not a liveness probe: killing the container would lose the cause.
          readinessProbe:
            exec: {command: [/clawguest/clawguest, status, --check]}
            timeoutSeconds: 5
      volumes:
        # The program, and the state that must outlive a container.
        - name: clawguest
          emptyDir: {}
        - name: hub
          projected:
            sources:
              - serviceAccountToken: {audience: clawguest, path: token}
              - configMap: {name: clawguest-hub}
