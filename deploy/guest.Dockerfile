# clawguest alone, for an init container or for COPY --from. From the top of a checkout:
#
#   make dist
#   docker build -f deploy/guest.Dockerfile -t REGISTRY/clawguest:TAG .
FROM scratch
ARG TARGETARCH
ADD dist/clawguest_*_linux_${TARGETARCH:-amd64}.tar.gz /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/clawguest"]
