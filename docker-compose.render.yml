# The same services, on an image with a browser. docs/rendering.md has more.
#
#   export COMPOSE_FILE=docker-compose.yml:docker-compose.render.yml
#   docker compose up -d

services:
  worker:
    image: ${CRAWLER_IMAGE:-crawler-project}:render
    build:
      args:
        BROWSER: chromium-headless-shell
    environment:
      CRAWL_RENDER: auto

  crawler:
    image: ${CRAWLER_IMAGE:-crawler-project}:render

  pool:
    image: ${CRAWLER_IMAGE:-crawler-project}:render

  serve:
    image: ${CRAWLER_IMAGE:-crawler-project}:render
