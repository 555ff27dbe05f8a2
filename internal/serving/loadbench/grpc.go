package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
)

// grpcRate compares an image model's rate over gRPC with what "runnel bench" gets from it.
func (b *bench) grpcRate(ctx context.Context) error {
	const name = "mobilenet_v2"
	input, err := b.input(name)
	if err != nil {
		return err
	}
	encoded, err := input.Proto()
	if err != nil {
		return err
	}
	request, err := proto.Marshal(&servingpb.PredictRequest{ModelSpec: &servingpb.ModelSpec{Name: "m"}, Inputs: map[string]*pb.TensorProto{inputKeys[name]: encoded}})
	if err != nil {
		return err
	}
	path := filepath.Join(b.zoo, name, "model")
	server, err := b.serve(ctx, path, "--port=PORT")
	if err != nil {
		return err
	}
	defer server.stop()
	return b.compare(
		side{name: name + " over gRPC", perSecond: func() (float64, error) { return b.callRate(ctx, server.address, request) }},
		b.runnelBench(ctx, path, 0.9),
		// This one leaves no core idle, and so shows all that the server and the client add.
		b.runnelBench(ctx, path, 0, "--threads=1", fmt.Sprint("--callers=", runtime.NumCPU())))
}

func (b *bench) runnelBench(ctx context.Context, path string, target float64, flags ...string) side {
	return side{strings.Join(append([]string{"runnel bench"}, flags...), " "), func() (float64, error) {
		output, err := exec.CommandContext(ctx, b.runnel, append([]string{"bench", path, "--json", "--duration=" + b.duration.String()}, flags...)...).Output()
		var figures struct {
			Rate float64 `json:"runs_per_second"`
		}
		if err == nil {
			err = json.Unmarshal(output, &figures)
		}
		return figures.Rate, err
	}, target}
}

// callRate keeps a call in flight on each connection, since wrk does not speak gRPC. It counts after a second's warm-up.
func (b *bench) callRate(ctx context.Context, address string, request []byte) (float64, error) {
	var answered atomic.Int64
	var done atomic.Bool
	clients, ctx := errgroup.WithContext(ctx)
	for range connections {
		clients.Go(func() error {
			conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err != nil {
				return err
			}
			defer conn.Close()
			for ; err == nil && !done.Load(); answered.Add(1) {
				err = conn.Invoke(ctx, "/tensorflow.serving.PredictionService/Predict", request, nil, grpc.ForceCodecV2(verbatim{}))
			}
			return err
		})
	}
	time.Sleep(time.Second)
	before, start := answered.Load(), time.Now()
	time.Sleep(b.duration)
	rate := float64(answered.Load()-before) / time.Since(start).Seconds()
	done.Store(true)
	return rate, clients.Wait()
}

// verbatim sends bytes that are already encoded and drops the answer, as wrk does, since the client shares the server's cores.
type verbatim struct{}

func (verbatim) Name() string { return "proto" }

func (verbatim) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (verbatim) Unmarshal(mem.BufferSlice, any) error { return nil }
