FROM golang:1.26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libdeflate-dev npm
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
# Unlike a plain build, this fails without the map.
RUN make static/lib/leaflet.js package VERSION="$VERSION"

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home freshet && install -d -o freshet -g freshet /data
COPY --from=build /src/dist/freshet/freshet /usr/local/bin/
COPY --from=build /src/dist/freshet/NOTICES.txt /usr/share/doc/freshet/
USER 10001
# The weakest of the variables for the address, so that any other overrides it.
ENV HTTP_SERVER_PORT=1234 FRESHET_DATA_DIR=/data
VOLUME /data
EXPOSE 1234
HEALTHCHECK --interval=10s --start-period=1m CMD ["freshet", "health"]
ENTRYPOINT ["freshet"]
CMD ["serve"]
