# A Daytona snapshot that suits ElasticClaw's bootstrap. From the top of a checkout:
#
#   make dist
#   docker build --platform linux/amd64 -f examples/daytona/Dockerfile -t agent-sandbox:1 .
FROM node:24-bookworm

# The hub's scripts also use git, curl and python3, which the base has.
RUN apt-get update && apt-get install -y --no-install-recommends procps sudo && rm -r /var/lib/apt/lists/*

# The hub installs its own pin of OpenClaw at every boot, with sudo and the npm in nvm's folder.
RUN useradd --create-home --shell /bin/bash daytona \
    && echo 'daytona ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/daytona && chmod 440 /etc/sudoers.d/daytona \
    && mkdir -p /usr/local/share/nvm && ln -s /usr/local /usr/local/share/nvm/current

RUN --mount=type=bind,source=dist,target=/dist \
    --mount=type=bind,source=scripts/install.sh,target=/install.sh \
    sh /install.sh --from /dist/clawguest_*_linux_amd64.tar.gz --prefix /usr/local \
    && mkdir -p /etc/bash_completion.d && clawguest completion bash >/etc/bash_completion.d/clawguest

USER daytona
WORKDIR /home/daytona

# The hub starts the guest by exec, once the sandbox has a config.
ENTRYPOINT ["sleep", "infinity"]
