# The hub. From the top of a checkout:
#
#   make dist
#   docker build -f deploy/hub.Dockerfile -t REGISTRY/clawguest-hub:TAG .
#
# It serves TLS with the tls.crt and tls.key in a folder that you mount on /tls. Behind a proxy that
# adds TLS, give it the arguments: serve --listen=:7070 --behind-tls-proxy
ARG BASE=alpine:3
FROM ${BASE} AS base

FROM scratch
ARG TARGETARCH
# The webhook and PostgreSQL are verified against this bundle.
COPY --from=base /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# /srv is empty. A new Docker volume takes its owner from the folder that it is mounted on.
COPY --from=base --chown=65532:65532 /srv /data
ADD dist/clawguest-hub_*_linux_${TARGETARCH:-amd64}.tar.gz /usr/local/bin/
ENV PATH=/usr/local/bin CLAWGUEST_HUB_DATA=/data SQLITE_TMPDIR=/data
USER 65532:65532
EXPOSE 7070
ENTRYPOINT ["/usr/local/bin/clawguest-hub"]
CMD ["serve", "--listen=:7070", "--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key"]
