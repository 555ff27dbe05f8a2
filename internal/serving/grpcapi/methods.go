package grpcapi

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/serving/versions"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	protoPackage    = "tensorflow.serving."
	signaturesField = "signature_def"
	signaturesType  = "type.googleapis.com/" + protoPackage + "SignatureDefMap"
)

func (s *Server) services() map[string][]grpc.MethodDesc {
	models := s.options.Models
	return map[string][]grpc.MethodDesc{
		"PredictionService": {
			method(s, "Predict", onVersion(models, (*infer.Servable).Predict)),
			method(s, "Classify", onVersion(models, (*infer.Servable).Classify)),
			method(s, "Regress", onVersion(models, (*infer.Servable).Regress)),
			method(s, "MultiInference", onVersion(models, (*infer.Servable).MultiInference)),
			method(s, "GetModelMetadata", onVersion(models, metadata)),
		},
		"ModelService": {
			method(s, "GetModelStatus", s.modelStatus),
			method(s, "HandleReloadConfigRequest", s.reload),
		},
	}
}

// message is a pointer to the struct T.
type message[T any] interface {
	*T
	proto.Message
}

// method makes a unary method of a function: it admits and decodes the request, and records the outcome.
func method[T any, Request message[T], Response proto.Message](s *Server, name string, answer func(context.Context, Request) (Response, error)) grpc.MethodDesc {
	serve := func(ctx context.Context, in *incoming, request Request) (_ *rpc.Frames, err error) {
		defer status.Recover(&err)
		if err := in.decode(request); err != nil {
			return nil, err
		}
		response, err := answer(quota.With(ctx, &in.account), request)
		if err != nil {
			return nil, err
		}
		return rpc.Marshal(response)
	}
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		in, request := &incoming{account: quota.Account{Budget: s.options.Budget}}, Request(new(T))
		defer in.release()
		if err := receive(&in.frames); err != nil {
			return nil, err
		}
		start := time.Now()
		response, err := serve(ctx, in, request)
		if s.options.Models.Record(ctx, specOf(request).GetName(), name, "GRPC", start, err); err != nil {
			return nil, grpcstatus.Error(codes.Code(status.CodeOf(err)), rpc.Message(err))
		}
		return response, nil
	}}
}

func specOf(request proto.Message) *servingpb.ModelSpec {
	switch request := request.(type) {
	case interface{ GetModelSpec() *servingpb.ModelSpec }:
		return request.GetModelSpec()
	case *servingpb.MultiInferenceRequest:
		if len(request.Tasks) > 0 {
			return request.Tasks[0].ModelSpec
		}
	}
	return nil
}

// onVersion holds the version that a request names while it answers.
func onVersion[Request, Response proto.Message](models *versions.Manager,
	answer func(*infer.Servable, context.Context, Request) (Response, error),
) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, request Request) (response Response, err error) {
		version, err := models.Acquire(specOf(request))
		if err != nil {
			return response, err
		}
		defer version.Release()
		return answer(version.Servable, ctx, request)
	}
}

//nolint:revive // it has the form of a method of Servable
func metadata(servable *infer.Servable, _ context.Context, request *servingpb.GetModelMetadataRequest) (*servingpb.GetModelMetadataResponse, error) {
	if len(request.MetadataField) == 0 {
		return nil, status.Invalidf("the request needs a metadata_field, and the only one is %q", signaturesField)
	}
	for _, field := range request.MetadataField {
		if field != signaturesField {
			return nil, status.Invalidf("there is no metadata field %.100q; the only one is %q", field, signaturesField)
		}
	}
	signatures, err := proto.Marshal(servable.Signatures())
	return &servingpb.GetModelMetadataResponse{
		ModelSpec: servable.Spec(""),
		Metadata:  map[string]*anypb.Any{signaturesField: {TypeUrl: signaturesType, Value: signatures}},
	}, err
}

func (s *Server) modelStatus(_ context.Context, request *servingpb.GetModelStatusRequest) (*servingpb.GetModelStatusResponse, error) {
	return s.options.Models.Status(request.ModelSpec)
}

func (s *Server) reload(_ context.Context, request *servingpb.ReloadConfigRequest) (*servingpb.ReloadConfigResponse, error) {
	if s.options.Reload == nil {
		return nil, status.Errorf(status.PermissionDenied, "clients may not change the configuration; start the server with --allow_config_reload")
	}
	return &servingpb.ReloadConfigResponse{Status: new(servingpb.StatusProto)}, s.options.Reload(request.Config)
}
