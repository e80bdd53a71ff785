# Build from the top of the repository:  docker build -f deploy/Dockerfile -t tailrace .
# Programs that submit jobs need the same version of Python.
ARG PYTHON=3.11

FROM python:${PYTHON}-slim AS build
ARG EXTRAS=kafka,postgres,s3
WORKDIR /source
COPY pyproject.toml README.md ./
COPY common common
COPY jobmanager jobmanager
COPY taskmanager taskmanager
COPY tailrace tailrace
# pip also writes the bytecode, without which each worker would take a second longer to start.
RUN python -m venv /opt/tailrace && /opt/tailrace/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:${PYTHON}-slim
COPY --from=build /opt/tailrace /opt/tailrace
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home tailrace \
    && install -d -o tailrace -g tailrace -m 0700 /etc/tailrace /var/lib/tailrace /data
ENV PATH=/opt/tailrace/bin:$PATH TAILRACE_SECRET_FILE=/etc/tailrace/secret
USER 10001:10001
# The usual kernels. They are compiled again where the processor is of another kind.
RUN python -m tailrace.taskmanager.warm_up
WORKDIR /data
EXPOSE 6123
ENTRYPOINT ["tailrace"]
CMD ["--help"]
