# The shared service's image: see docs/deployment.md. It runs as any user, with a read-only root,
# and writes only to /tmp and /var/lib/corellium-mcp.
# BASE is a glibc image with `python3`, 3.11 or later, and pip.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# With 1, every package comes from the folder wheelhouse/, and the build needs no network.
ARG PIP_NO_INDEX=0
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_FIND_LINKS=/source/wheelhouse PIP_NO_CACHE_DIR=1
COPY . /source
RUN python3 -m venv --without-pip /opt/corellium-mcp \
 && python3 -m pip --python /opt/corellium-mcp/bin/python install --no-compile '/source[service]' \
 && /opt/corellium-mcp/bin/python -m compileall -q -j 0 /opt/corellium-mcp/lib \
 && mkdir /empty

FROM ${BASE}
COPY --from=build --chown=10001:10001 /empty /var/lib/corellium-mcp
COPY --from=build /opt/corellium-mcp /opt/corellium-mcp
ENV PATH=/opt/corellium-mcp/bin:$PATH HOME=/tmp CORELLIUM_STATE_DIR=/var/lib/corellium-mcp/state
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["corellium-mcp"]
CMD ["serve", "--http", "0.0.0.0:8000"]
