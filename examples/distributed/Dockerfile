# From the repository's root: docker build -f examples/distributed/Dockerfile -t runnel-distributed .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /distributed ./examples/distributed

FROM scratch
COPY --from=build /distributed /distributed
USER 65532:65532
ENTRYPOINT ["/distributed"]
