package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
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

// grpcRate compares an image model's rate over gRPC with the best that "runnel bench" gets from it.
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
	return b.compare(name+" over gRPC, against runnel bench", 0.9,
		func() (float64, error) { return b.callRate(ctx, server.address, request) },
		func() (float64, error) { return b.benchRate(ctx, path) })
}

// benchRate returns the better of one caller on every core, and a caller on each.
func (b *bench) benchRate(ctx context.Context, path string) (best float64, err error) {
	var rates []float64
	for _, flags := range [][]string{nil, {"--threads=1", fmt.Sprint("--callers=", runtime.NumCPU())}} {
		output, err := exec.CommandContext(ctx, b.runnel, append([]string{"bench", path, "--json", "--duration=" + b.duration.String()}, flags...)...).Output()
		var figures struct {
			Rate float64 `json:"runs_per_second"`
		}
		if err == nil {
			err = json.Unmarshal(output, &figures)
		}
		if err != nil {
			return 0, fmt.Errorf("runnel bench: %w", err)
		}
		rates, best = append(rates, figures.Rate), max(best, figures.Rate)
	}
	fmt.Printf("  runnel bench: %.0f a second with one caller, %.0f with a caller on each core\n", rates[0], rates[1])
	return best, nil
}

// callRate keeps a call in flight on each connection, since wrk does not speak gRPC. It counts after a second's warm-up.
func (b *bench) callRate(ctx context.Context, address string, request []byte) (float64, error) {
	var answered atomic.Int64
	var done atomic.Bool
	clients, ctx := errgroup.WithContext(ctx)
	for range connections {
		clients.Go(func() error {
			conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithWriteBufferSize(256<<10))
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
