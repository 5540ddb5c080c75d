# A Daytona snapshot with clawguest in it. From the top of a checkout:
#
#   make dist
#   docker build --platform linux/amd64 -f examples/daytona/Dockerfile -t agent-sandbox:1 .
FROM node:24-bookworm

RUN --mount=type=bind,source=dist,target=/dist \
    --mount=type=bind,source=scripts/install.sh,target=/install.sh \
    sh /install.sh --from /dist/clawguest_*_linux_amd64.tar.gz --prefix /usr/local \
    && mkdir -p /etc/bash_completion.d && clawguest completion bash >/etc/bash_completion.d/clawguest

# ElasticClaw replaces this with its own pin at every boot.
RUN npm install --global openclaw@2026.9.6

RUN useradd --create-home --shell /bin/bash daytona
USER daytona
WORKDIR /home/daytona

# The hub starts the guest by exec, once the sandbox has a config.
ENTRYPOINT ["sleep", "infinity"]
