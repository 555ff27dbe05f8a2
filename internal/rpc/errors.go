package rpc

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	detailsTrailer = "grpc-status-details-bin"
	// maxErrorBytes keeps an error within the trailer size that TensorFlow's gRPC accepts.
	maxErrorBytes = 3072
)

type payloadError struct {
	error
	payloads map[string][]byte
}

func (e *payloadError) Unwrap() error { return e.error }

// WithPayload attaches to an error some bytes that travel with it, under a type URL.
func WithPayload(err error, typeURL string, payload []byte) error {
	payloads := map[string][]byte{}
	maps.Copy(payloads, Payloads(err))
	payloads[typeURL] = payload
	return &payloadError{err, payloads}
}

// Payloads returns what is attached to an error, by type URL. The caller must not change it.
func Payloads(err error) map[string][]byte {
	if carrier, ok := errors.AsType[*payloadError](err); ok {
		return carrier.payloads
	}
	return nil
}

// Message returns an error's text in a form that a string field or a trailer can hold.
func Message(err error) string {
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + " [...]"
	}
	return strings.ToValidUTF8(text, "?")
}

// ErrorOf returns the error that a response holds as a code and a message, or nil if the code is OK.
func ErrorOf(code int32, message string) error {
	if code == 0 {
		return nil
	}
	return &status.Error{Code: status.Code(code), Err: errors.New(message)}
}

func toWire(err error, stream grpc.ServerStream) error {
	if err == nil {
		return nil
	}
	if payloads := Payloads(err); payloads != nil {
		if details, err := proto.Marshal(&clusterpb.GrpcPayloadContainer{Payloads: payloads}); err == nil {
			stream.SetTrailer(metadata.Pairs(detailsTrailer, string(details)))
		}
	}
	return grpcstatus.Error(codes.Code(status.CodeOf(err)), Message(err))
}

func fromWire(err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	wire := grpcstatus.Convert(err)
	details := trailer.Get(detailsTrailer)
	if len(details) == 0 {
		return ErrorOf(int32(wire.Code()), wire.Message())
	}
	code, message := undoMismatch(wire.Code(), wire.Message())
	err = ErrorOf(int32(code), message)
	container := new(clusterpb.GrpcPayloadContainer)
	if proto.Unmarshal([]byte(details[0]), container) == nil && len(container.Payloads) > 0 {
		err = &payloadError{err, container.Payloads}
	}
	return err
}

// undoMismatch recovers an error that has payloads. grpc-go expects another message in their trailer, and
// reports Internal; the true code and text are then to be had only from the words of its complaint.
func undoMismatch(code codes.Code, message string) (codes.Code, string) {
	rest, mismatched := strings.CutPrefix(message, detailsTrailer+" mismatch: grpc-status=")
	if code != codes.Internal || !mismatched {
		return code, message
	}
	name, rest, _ := strings.Cut(rest, ", grpc-message=")
	var original string
	if _, err := fmt.Sscanf(rest, "%q", &original); err != nil {
		return code, message
	}
	for candidate := codes.Canceled; candidate <= codes.Unauthenticated; candidate++ {
		if candidate.String() == name {
			return candidate, original
		}
	}
	return codes.Unknown, original
}
