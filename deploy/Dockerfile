# From the root of a checkout: docker build --file deploy/Dockerfile --tag skein:v0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
# The image has no zone files, and a DSN may name a zone.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags timetzdata -ldflags "-s -w" -o /out/skein ./cmd/skein

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /out/skein /
# By number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/skein"]
