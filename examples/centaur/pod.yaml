# A Centaur sandbox with clawguest as its entrypoint's command. Centaur discards stderr, so the
# termination message is what tells it, and kubectl describe, why the agent has ended.
apiVersion: v1
kind: Pod
metadata:
  name: sandbox
spec:
  restartPolicy: Never
  containers:
    - name: sandbox
      # Built from the Dockerfile beside this file.
      image: centaur-agent-guarded:1
      # The script clones the repository and writes the agent's config, so the gate comes after it.
      command: [/entrypoint.sh]
      args:
        - clawguest
        - run
        - --tool=git
        - --termination-log=/dev/termination-log
        - --
        - harness-server
        - codex # or claude-code
      stdin: true
      env:
        - name: CLAWGUEST_HUB
          value: grpcs://hub.example.com:7070
        - name: CLAWGUEST_ID
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: CLAWGUEST_HUB_TOKEN
          valueFrom: {secretKeyRef: {name: sandbox, key: hub-token}}
      resources:
        limits: {memory: 4Gi, cpu: "2"}
      # Centaur attaches once the pod is ready. Not a liveness probe: killing the container would lose the cause.
      readinessProbe:
        exec: {command: [clawguest, status, --check]}
        periodSeconds: 2
