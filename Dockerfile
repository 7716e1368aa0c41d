# Any Debian-like image with Python 3.11 or later.
ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}

ENV PATH=/opt/crawler/bin:$PATH \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    SCRAPY_SETTINGS_MODULE=crawler_project.settings
RUN python3 -m venv /opt/crawler \
    && useradd --uid 1000 --create-home crawler \
    && install --directory --owner crawler --group crawler /data

# A Debian package with a browser, for --render. docker-compose.render.yml names one.
ARG BROWSER=
RUN if [ -n "$BROWSER" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends "$BROWSER" \
        && rm -r /var/lib/apt/lists/*; \
    fi

# The dependencies first, so that a change to the code does not install them again.
ARG EXTRAS=all
COPY LICENSE pyproject.toml requirements.txt setup.py /src/
COPY crawler_project/version.py /src/crawler_project/
RUN touch /src/README.md && pip install "/src[${EXTRAS}]" && rm -r /src/build
COPY crawler_project /src/crawler_project
RUN pip install --no-deps --force-reinstall /src

# Relative paths land here: --markdown, --warc and the local strategy's queues.
WORKDIR /data
USER crawler
CMD ["scrapy", "crawl", "site"]
