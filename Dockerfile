ARG BASE=python:3.13-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY requirements/build.txt requirements/runtime.txt requirements/
# The environment that ships holds neither pip nor the build backend.
RUN python -m venv /opt/build \
    && python -m venv --without-pip /opt/reviewer \
    && /opt/build/bin/pip install --no-deps --no-compile --require-hashes -r requirements/build.txt \
    && /opt/build/bin/pip --python /opt/reviewer/bin/python install \
        --no-deps --no-compile --require-hashes --only-binary :all: -r requirements/runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY templates templates
COPY reviewer reviewer
# Unchecked bytecode stays valid whatever a registry or runtime does to file times.
RUN /opt/build/bin/hatchling build --target wheel \
    && /opt/build/bin/pip --python /opt/reviewer/bin/python install --no-deps --no-compile dist/*.whl \
    && /opt/build/bin/pip --python /opt/reviewer/bin/python check \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/reviewer/lib
COPY entrypoint.py /opt/reviewer/

FROM ${BASE}
# The official images ship the standard library without bytecode, which every cold start would then compile.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -j 0 -x '/(site-packages|test|tests|idlelib|tkinter|turtledemo)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/reviewer /opt/reviewer
ENV PATH=/opt/reviewer/bin:${PATH}
# No USER: the runner's mounts need root. No shell: it would drop some INPUT_* variables and swallow SIGTERM.
# -I keeps modules planted in the workspace, which is the working directory, from being imported.
ENTRYPOINT ["/opt/reviewer/bin/python", "-I", "/opt/reviewer/entrypoint.py"]
