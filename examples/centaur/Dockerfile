# Centaur's sandbox image with clawguest and its hooks. Put the clawguest binary beside this file.
ARG BASE=centaur-agent:latest
FROM ${BASE}

USER root
COPY clawguest /usr/local/bin/clawguest
RUN clawguest policy apply --hooks
USER 1001
