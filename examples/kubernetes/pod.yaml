# An agent with claw-bridge as its sidecar. They share a container, so the pod ends
# when the agent does, and kubectl describe shows why.
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  restartPolicy: Never
  containers:
    - name: agent
      # With clawguest, OpenClaw, an openclaw.json and claw-bridge in it.
      image: agent-sandbox:1
      command: [clawguest]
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
      env:
        - name: CLAWGUEST_HUB
          value: grpcs://hub.example.com:7070
        - name: CLAWGUEST_ID
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: CLAWGUEST_HUB_TOKEN
          valueFrom: {secretKeyRef: {name: agent, key: hub-token}}
      resources:
        limits: {memory: 4Gi, cpu: "2"}
      # Not a liveness probe: killing the container would lose the cause.
      readinessProbe:
        exec: {command: [clawguest, status, --check]}
