# Centaur's sandbox image, in which harness-server runs under clawguest. Put the clawguest binary beside this file.
ARG BASE=centaur-agent:latest
FROM ${BASE}

USER root
COPY clawguest /usr/local/bin/clawguest
# The script takes the real program's place, so the entrypoint and the pod's arguments stay as they are.
RUN mkdir -p /usr/local/libexec/centaur && mv /home/agent/.local/bin/harness-server /usr/local/libexec/centaur/
COPY --chmod=755 harness-server /home/agent/.local/bin/harness-server
# The hooks go in /etc, since the entrypoint overwrites the agents' settings in the home folder.
RUN clawguest policy apply --hooks
USER 1001
