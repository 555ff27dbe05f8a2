package master

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const scheme = "grpc"

func init() { construct.RegisterTarget(scheme, dial) }

// client is one session with a master, Runnel's or TensorFlow's.
type client struct {
	conn    *rpc.Conn
	config  *pb.ConfigProto
	handle  string // empty until the first Extend
	version int64
}

func dial(address string, config *pb.ConfigProto) (construct.Master, error) {
	conn, err := cluster.Dial("the session's master", address)
	if err != nil {
		return nil, err
	}
	return &client{conn: conn, config: config}, nil
}

func (c *client) Extend(ctx context.Context, def *pb.GraphDef) error {
	if c.handle == "" {
		response, err := createSession.CallWhenUp(ctx, c.conn,
			&clusterpb.CreateSessionRequest{GraphDef: def, Config: c.config, Target: scheme + "://" + c.conn.Address()})
		c.handle, c.version = response.GetSessionHandle(), response.GetGraphVersion()
		return err
	}
	response, err := extendSession.Call(ctx, c.conn, &clusterpb.ExtendSessionRequest{SessionHandle: c.handle, GraphDef: def, CurrentGraphVersion: c.version})
	if err == nil {
		c.version = response.NewGraphVersion
	}
	return err
}

func (c *client) Run(ctx context.Context, names graph.Request, partialRun string, options *pb.RunOptions, feeds, results []*tensor.Tensor) (*pb.RunMetadata, error) {
	var codec exchange.Codec
	request := &clusterpb.RunStepRequest{
		SessionHandle: c.handle, PartialRunHandle: partialRun, Target: names.Targets, Options: options, StoreErrorsInResponseBody: true,
	}
	for i, feed := range feeds {
		encoded, err := codec.Encode(feed)
		if err != nil {
			return nil, err
		}
		request.Feed = append(request.Feed, &clusterpb.NamedTensorProto{Name: names.Feeds[i], Tensor: encoded})
	}
	// TensorFlow's master takes each fetch only once.
	request.Fetch = slices.Compact(slices.Sorted(slices.Values(names.Fetches)))
	response, err := runStep.Call(ctx, c.conn, request)
	if err == nil {
		err = rpc.ErrorOf(response.StatusCode, response.StatusErrorMessage)
	}
	if err != nil {
		return nil, err
	}
	fetched := make([]*pb.TensorProto, len(request.Fetch))
	for _, named := range response.Tensor {
		if i, found := slices.BinarySearch(request.Fetch, named.Name); found {
			fetched[i] = named.Tensor
		}
	}
	decoded := make([]*tensor.Tensor, len(fetched))
	for i, name := range names.Fetches {
		switch place, _ := slices.BinarySearch(request.Fetch, name); {
		case decoded[place] != nil:
			results[i] = decoded[place].Clone()
		case fetched[place] == nil:
			return nil, status.Errorf(status.Internal, "%v did not return %q", c.conn, name)
		default:
			if decoded[place], err = codec.Decode(fetched[place]); err != nil {
				return nil, err
			}
			results[i] = decoded[place]
		}
	}
	return response.Metadata, nil
}

func (c *client) SetUpPartialRun(ctx context.Context, names graph.Request) (string, error) {
	response, err := partialRunSetup.Call(ctx, c.conn,
		&clusterpb.PartialRunSetupRequest{SessionHandle: c.handle, Feed: names.Feeds, Fetch: names.Fetches, Target: names.Targets})
	return response.GetPartialRunHandle(), err
}

func (c *client) Devices(ctx context.Context) (devices []construct.Device, err error) {
	response, err := listDevices.Call(ctx, c.conn, &clusterpb.ListDevicesRequest{SessionHandle: c.handle})
	for _, d := range slices.Concat(response.GetLocalDevice(), response.GetRemoteDevice()) {
		devices = append(devices, construct.Device{Name: d.Name, Type: d.DeviceType, Memory: d.MemoryLimit, Incarnation: d.Incarnation})
	}
	return devices, err
}

func (c *client) Reset(ctx context.Context, containers []string) error {
	_, err := reset.CallWhenUp(ctx, c.conn, &clusterpb.ResetRequest{Container: containers, DeviceFilters: c.config.GetDeviceFilters()})
	return err
}

func (c *client) Close() error {
	defer c.conn.Close()
	if c.handle == "" {
		return nil
	}
	_, err := closeSession.Call(context.Background(), c.conn, &clusterpb.CloseSessionRequest{SessionHandle: c.handle})
	if code := status.CodeOf(err); code == status.Aborted || code == status.Unavailable { // the session is gone already
		return nil
	}
	return err
}
