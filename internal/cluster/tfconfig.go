package cluster

import (
	"encoding/json"
	"errors"

	"github.com/runnel-ml/runnel/internal/status"
)

// ParseTFConfig reads the JSON that launchers put in TF_CONFIG. The task's job is empty if it names no task.
func ParseTFConfig(text string) (Spec, TaskID, error) {
	var config struct {
		Cluster json.RawMessage
		Task    struct {
			Type  string
			Index json.Number // some launchers quote it
		}
		RPCLayer string `json:"rpc_layer"`
	}
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return nil, TaskID{}, status.Invalidf("TF_CONFIG is not a JSON object with a cluster and a task: %w", err)
	}
	if config.RPCLayer != "" && config.RPCLayer != "grpc" {
		return nil, TaskID{}, status.Invalidf(`the rpc_layer of TF_CONFIG must be "grpc", not %q`, config.RPCLayer)
	}
	index, err := config.Task.Index.Int64()
	if config.Task.Index != "" && (err != nil || index != int64(int32(index))) {
		return nil, TaskID{}, status.Invalidf("the task index of TF_CONFIG must be a small integer, not %s", config.Task.Index)
	}
	spec, err := ParseSpec(config.Cluster)
	return spec, TaskID{config.Task.Type, int(index)}, err
}

// ParseSpec reads a JSON object that gives each job a list of addresses, or an object of them by task index.
func ParseSpec(text []byte) (Spec, error) {
	var jobs map[string]jobAddresses
	if err := json.Unmarshal(text, &jobs); err != nil {
		return nil, status.Invalidf(`a cluster must look like {"worker": ["host:port", ...]}: %w`, err)
	}
	spec := Spec{}
	for job, addresses := range jobs {
		for index, address := range addresses {
			spec[TaskID{job, int(index)}] = address
		}
	}
	return SpecOf(spec.Def())
}

type jobAddresses map[int32]string

func (j *jobAddresses) UnmarshalJSON(text []byte) error {
	*j = jobAddresses{}
	var list []string
	if json.Unmarshal(text, &list) != nil && json.Unmarshal(text, (*map[int32]string)(j)) != nil {
		return errors.New(string(text) + " is not a list of addresses")
	}
	for index, address := range list {
		(*j)[int32(index)] = address
	}
	return nil
}
