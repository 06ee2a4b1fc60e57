# A moot relay in a container. UNTESTED: no test builds or runs this image.
#
#   docker build -f configs/relay.Dockerfile -t moot-relay .
#   docker run -d --restart unless-stopped -p 4433:4433 -v moot-relay:/data moot-relay \
#     --federation ID --public-url wss://relay.example.org:4433
#
# The volume holds the relay's key, which is part of its URL.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/moot ./cmd/moot \
    && mkdir /out/data

FROM scratch
COPY --from=build /out/moot /moot
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
VOLUME /data
EXPOSE 4433
ENTRYPOINT ["/moot", "relay", "serve", "--home", "/data", "--listen", "0.0.0.0:4433"]
