# One task for Claude Code, in an image that has no clawguest, beside a database for its tests.
# It needs the hub's chart, installed as "clawguest" for this namespace, and a Secret "model" with ANTHROPIC_API_KEY.
# Replace the two images that start with registry.example.com.
apiVersion: batch/v1
kind: Job
metadata:
  name: fix-tests
spec:
  # A second try would send the prompt again.
  backoffLimit: 0
  template:
    metadata:
      labels:
        # The hub watches the pods with this label, and accepts only their tokens.
        clawguest/guest: "true"
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 7200
      # The agent gets no token for the Kubernetes API. The one below is valid only at the hub.
      automountServiceAccountToken: false
      initContainers:
        - name: clawguest
          # Built from deploy/guest.Dockerfile.
          image: registry.example.com/clawguest:0.1.0-dev
          args: [install, /clawguest]
          volumeMounts:
            - {name: clawguest, mountPath: /clawguest}
        # A native sidecar stops when the agent has ended. An ordinary container would keep the pod Running.
        - name: redis
          image: redis:7
          restartPolicy: Always
      containers:
        - name: agent
          # Any image with Claude Code, git and a CA bundle.
          image: registry.example.com/agent:1
          command: [/clawguest/clawguest, run]
          args:
            - --tool=git
            - --termination-log=/dev/termination-log
            - --
            - claude
            - --output-format=stream-json
            - --verbose
            - -p
            - Fix the failing tests.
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
