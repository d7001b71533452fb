FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY cli cli
COPY gateway gateway
COPY ingress ingress
COPY simulator simulator
COPY supervisor supervisor
COPY workers workers
RUN python -m venv /opt/duduclaw && /opt/duduclaw/bin/pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM python:3.13-slim
COPY --from=build /opt/duduclaw /opt/duduclaw
# Any user id may make the home in the volume. The home itself is then private to that user.
RUN install -d -m 1777 /data
ENV PATH=/opt/duduclaw/bin:/usr/local/bin:/usr/bin:/bin
ENV DUDUCLAW_HOME=/data/home
ENV DUDUCLAW_CONFIG__GATEWAY__BIND=0.0.0.0
USER 10001:10001
VOLUME /data
EXPOSE 18789
ENTRYPOINT ["duduclaw"]
CMD ["run"]
