package tfjson

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// AppendStatus appends the answer to a request for a model's status.
func AppendStatus(dst []byte, response *servingpb.GetModelStatusResponse) ([]byte, error) {
	type health struct {
		Code    string `json:"error_code"`
		Message string `json:"error_message"`
	}
	type version struct {
		Version int64  `json:"version,string"`
		State   string `json:"state"`
		Status  health `json:"status"`
	}
	var versions []version
	for _, v := range response.ModelVersionStatus {
		versions = append(versions, version{v.Version, v.State.String(), health{status.Code(v.Status.ErrorCode).String(), v.Status.ErrorMessage}})
	}
	return appendIndented(dst, map[string][]version{"model_version_status": versions})
}

// AppendMetadata appends the answer to a request for a version's signatures.
func AppendMetadata(dst []byte, spec *servingpb.ModelSpec, signatures *servingpb.SignatureDefMap) (_ []byte, err error) {
	var answer struct {
		Spec     json.RawMessage `json:"model_spec"`
		Metadata struct {
			Signatures json.RawMessage `json:"signature_def"`
		} `json:"metadata"`
	}
	options := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}
	if answer.Spec, err = options.Marshal(spec); err != nil {
		return dst, err
	}
	if answer.Metadata.Signatures, err = options.Marshal(signatures); err != nil {
		return dst, err
	}
	return appendIndented(dst, answer)
}

func appendIndented[T any](dst []byte, value T) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", " ")
	return append(append(dst, text...), '\n'), err
}
