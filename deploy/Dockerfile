# From the repo's root: docker build -f deploy/Dockerfile -t whypending .
# Add --target gke, eks or aks for an image with that cloud's credential plugin.
FROM python:3.11-slim-trixie AS build
RUN python -m venv /opt/whypending
COPY requirements.txt /src/
RUN /opt/whypending/bin/pip install --no-cache-dir -r /src/requirements.txt
COPY pyproject.toml README.md /src/
COPY bot /src/bot
COPY templates /src/templates
COPY example /src/example
COPY deploy/slack-manifest.yaml /src/deploy/
RUN /opt/whypending/bin/pip install --no-cache-dir --no-deps /src

FROM python:3.11-slim-trixie AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp --no-create-home whypending \
    && install -d -o whypending /data
COPY deploy/ssh_config /etc/ssh/ssh_config.d/whypending.conf
COPY --from=alpine/helm:4.2.0 /usr/bin/helm /usr/local/bin/helm
COPY --from=registry.k8s.io/kustomize/kustomize:v5.8.1 /app/kustomize /usr/local/bin/kustomize
COPY --from=build /opt/whypending /opt/whypending
# Only /data (SQLite) and /tmp (the checkout and helm's cache) are written, so the rest can be read-only.
ENV PATH=/opt/whypending/bin:$PATH HOME=/tmp WHYPENDING_HOST=0.0.0.0 WHYPENDING_PORT=8080 \
    WHYPENDING_CONFIG=/etc/whypending/whypending.yaml
USER 10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["tini", "--", "whypending"]
CMD ["serve"]

FROM base AS gke
USER 0
ADD --chmod=644 https://packages.cloud.google.com/apt/doc/apt-key.gpg /etc/apt/keyrings/google-cloud.asc
RUN echo "deb [signed-by=/etc/apt/keyrings/google-cloud.asc] https://packages.cloud.google.com/apt cloud-sdk main" \
        > /etc/apt/sources.list.d/google-cloud.list \
    && apt-get update \
    && apt-get install -y --no-install-recommends google-cloud-cli-gke-gcloud-auth-plugin \
    && rm -rf /var/lib/apt/lists/*
USER 10001

FROM base AS eks
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends awscli && rm -rf /var/lib/apt/lists/*
USER 10001

FROM base AS aks
COPY --from=ghcr.io/azure/kubelogin:v0.2.22 /usr/local/bin/kubelogin /usr/local/bin/kubelogin

# The last stage is the one that is built by default.
FROM base
