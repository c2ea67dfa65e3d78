# One image for a single server, and for a Ray cluster's nodes. From the repository's root:
#     docker build -f deploy/Dockerfile -t shapestream .
FROM python:3.12-slim

# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY . /source
# KubeRay needs the agents that come with Ray's "default" extra.
RUN pip install --no-cache-dir /source "ray[default]" \
    && useradd --uid 1000 --create-home shapestream \
    && install -d -o shapestream /data

USER 1000
ENV NUMBA_CACHE_DIR=/home/shapestream/numba OMP_NUM_THREADS=1
# Compiles the engine. On another kind of CPU than the builder's, the first start compiles again.
RUN python -c "from shapestream.engine.warmup import warm_up; warm_up()"

VOLUME /data
EXPOSE 7150
ENTRYPOINT ["shapestream"]
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:7150", "--tokens", "/secrets/tokens", \
     "--tls-cert", "/secrets/tls.crt", "--tls-key", "/secrets/tls.key"]
