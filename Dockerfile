# Written by `boltzgrid deploy`.
FROM python:3.11.13-slim-bookworm

# The broker shares this image, because its supervisor needs Python.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends 'mosquitto=2.0.11-*' \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 10001 --no-create-home boltzgrid

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY node node
COPY broker broker
COPY orchestrator orchestrator
RUN pip install --no-cache-dir --constraint constraints.txt .

# OpenBLAS's threads would not survive a supervisor's fork.
ENV PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 10001:10001
CMD ["boltzgrid", "--help"]
