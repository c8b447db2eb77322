# docker build -t sayable .                       the gateway alone, for engines that run elsewhere
# docker build -t sayable-vllm --target vllm .    the gateway and the vLLM that it manages, for one machine with GPUs
#
# Both run as the non-root user of vLLM's image, so that a gateway and its engines can share the adapters' files.
ARG VLLM_IMAGE=vllm/vllm-openai:v0.32.0

FROM ${VLLM_IMAGE} AS vllm
# The gateway has an environment of its own, since vLLM pins its dependencies tightly.
RUN --mount=target=/source \
    uv venv --python python3 /opt/sayable \
    && uv pip install --python /opt/sayable --no-cache --compile-bytecode --constraint /source/constraints.txt /source \
    && ln -s /opt/sayable/bin/sayable /usr/local/bin/sayable
RUN install -d -o 2000 -g 0 -m 770 /data /data/adapters
USER 2000:0
ENV SAYABLE_HOST=0.0.0.0 SAYABLE_PORT=8080 SAYABLE_DATA_DIR=/data SAYABLE_LOG_FORMAT=json
EXPOSE 8080
# The first start downloads the model.
HEALTHCHECK --start-period=20m CMD python3 -c "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:$SAYABLE_PORT/readyz')"
ENTRYPOINT ["sayable"]
CMD ["serve"]

FROM python:3.11-slim-bookworm AS build
RUN --mount=target=/source \
    python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir --constraint /source/constraints.txt uv \
    && /opt/uv/bin/uv venv --python python3 /opt/sayable \
    && /opt/uv/bin/uv pip install --python /opt/sayable --no-cache --compile-bytecode --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm AS gateway
COPY --from=build /opt/sayable /opt/sayable
RUN useradd --uid 2000 --gid 0 --no-create-home --home-dir /data sayable
RUN install -d -o 2000 -g 0 -m 770 /data /data/adapters
USER 2000:0
ENV PATH=/opt/sayable/bin:$PATH
ENV SAYABLE_HOST=0.0.0.0 SAYABLE_PORT=8080 SAYABLE_DATA_DIR=/data SAYABLE_LOG_FORMAT=json
EXPOSE 8080
# The gateway's own health: restarting it would not bring back an engine that runs elsewhere.
HEALTHCHECK --start-period=20s CMD python3 -c "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:$SAYABLE_PORT/healthz')"
ENTRYPOINT ["sayable"]
CMD ["serve"]
