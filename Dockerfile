# The model server alone, laid out like the tensorflow/serving image. See docs/serving.md.
#
#   docker build -t runnel .
#   docker run -p 127.0.0.1:8501:8501 -v "$PWD/my_model:/models/my_model:ro" -e MODEL_NAME=my_model runnel

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN mkdir -p /image/models /image/usr/bin /image/usr/share/doc/runnel /image/etc/ssl/certs \
    && CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
       go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /image/usr/bin/runnel ./cmd/runnel \
    && ln -s runnel /image/usr/bin/tensorflow_model_server \
    && cp LICENSE NOTICE /image/usr/share/doc/runnel/ \
    && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV MODEL_BASE_PATH=/models MODEL_NAME=model
EXPOSE 8500 8501
ENTRYPOINT ["/usr/bin/runnel", "serve", "--host=0.0.0.0", "--port=8500", "--rest_api_port=8501"]
