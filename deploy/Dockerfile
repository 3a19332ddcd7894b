# Built from the root of the repository: docker build -f deploy/Dockerfile .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/trimtab \
    && /opt/trimtab/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/trimtab /opt/trimtab
RUN useradd --uid 10001 --create-home --home-dir /data trimtab
USER 10001
WORKDIR /data
# Other containers must reach it, so it will not start without TRIMTAB_TOKEN.
ENV PATH=/opt/trimtab/bin:$PATH TRIMTAB_HOST=0.0.0.0
EXPOSE 8400
ENTRYPOINT ["trimtab"]
CMD ["serve"]
