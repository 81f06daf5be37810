# From the top of the source tree:  docker build -f examples/docker/Dockerfile -t escrow .
FROM debian:13-slim AS build
COPY . /src/escrow
WORKDIR /src/escrow
RUN apt-get update \
    && apt-get build-dep -y --no-install-recommends ./ \
    && DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage --build=binary --no-sign

FROM debian:13-slim
# The user has a fixed number, so that volumes outlive the image. The standalone sysusers keeps
# the rest of systemd out.
RUN --mount=from=build,source=/src,target=/packages \
    groupadd --gid 10001 escrow \
    && useradd --uid 10001 --gid escrow --home-dir /var/lib/escrow --shell /usr/sbin/nologin escrow \
    && apt-get update \
    && apt-get install -y --no-install-recommends systemd-standalone-sysusers /packages/escrow_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
VOLUME /var/lib/escrow
EXPOSE 9202
ENTRYPOINT ["escrow"]
CMD ["run"]
