FROM python:3.11.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY pipeline pipeline
RUN python -m venv /opt/bayestream \
    && /opt/bayestream/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.11-slim-bookworm
COPY --from=build /opt/bayestream /opt/bayestream
RUN useradd --uid 10001 --create-home bayestream
# The package's own folder is read-only for this user, so compiled kernels are cached elsewhere.
ENV PATH=/opt/bayestream/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /home/bayestream
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/healthz')"]
ENTRYPOINT ["bayestream"]
CMD ["--help"]
