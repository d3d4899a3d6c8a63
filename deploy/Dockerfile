# From the top of the repository: docker build -f deploy/Dockerfile -t paci .
FROM python:3.11-slim
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY paci /src/paci
COPY flows /src/flows
COPY migrations /src/migrations
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgresql]" \
    && rm -r /src \
    && useradd --uid 1000 paci \
    && install -d -o paci -m 0700 /archive
USER paci
ENV PACI_HOME=/archive MPLCONFIGDIR=/tmp/matplotlib
VOLUME /archive
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/health')"]
ENTRYPOINT ["paci"]
CMD ["serve", "/exports", "--port", "8420"]
