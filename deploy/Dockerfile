# From the repository's root: docker build -f deploy/Dockerfile -t recallstream:0.2.0 .
FROM python:3.14.8-slim-trixie

WORKDIR /opt/recallstream
COPY deploy/requirements.txt ./
# Faust has no wheel for ARM. Its compiled parts serve only its own consumer, which is not used.
RUN NO_CYTHON=1 pip install --no-cache-dir --only-binary :all: --no-binary faust-streaming \
    -r requirements.txt

COPY LICENSE README.md pyproject.toml source/
COPY models source/models
COPY streams source/streams
COPY deploy/with-kernels ./

ENV NUMBA_CACHE_DIR=/tmp/numba
RUN pip install --no-cache-dir --no-deps ./source \
    && pip check \
    && sh with-kernels python -c "from recallmodels import rating, recall; rating.warm_up(); recall.warm_up()" \
    && sh with-kernels python -c "from recallstream.answering import columns, history; columns.warm_up(); history.warm_up()" \
    && mv "$NUMBA_CACHE_DIR" kernels \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin recallstream

USER 10001:10001
# A worker refuses this address unless it is given RECALLSTREAM_HTTP_TOKEN.
ENV RECALLSTREAM_HTTP=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["sh", "/opt/recallstream/with-kernels", "recallstream"]
CMD ["worker"]
