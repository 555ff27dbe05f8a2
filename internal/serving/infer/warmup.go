package infer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const maxWarmupRecords = 1000

// warmUp replays the requests that a version's folder holds, if any.
func (s *Servable) warmUp(ctx context.Context) (err error) {
	if info, err := (vfs.System{}).Stat(s.Path); s.options.Warmups == 0 || err == nil && !info.IsDir() {
		return nil
	}
	name := vfs.Join(s.Path, "assets.extra", "tf_serving_warmup_requests")
	file, err := vfs.System{}.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	s.warming = true
	defer func(start time.Time) {
		s.warming = false
		s.options.Metrics.Warmup(s.Path, time.Since(start), err)
	}(time.Now())
	records := bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), 1<<20)
	for count := 0; ; count++ {
		content, err := record.Read(records)
		switch {
		case errors.Is(err, io.EOF):
			s.options.Log.Info("warmed up", "records", count)
			return nil
		case count == maxWarmupRecords:
			return status.Invalidf("%s has more than %d records", name, maxWarmupRecords)
		case err == nil:
			err = s.replay(ctx, content)
		}
		if err != nil {
			return fmt.Errorf("warm-up record %d of %s: %w", count+1, name, err)
		}
	}
}

func (s *Servable) replay(ctx context.Context, content []byte) (err error) {
	log := new(servingpb.PredictionLog)
	if err := proto.Unmarshal(content, log); err != nil {
		return status.Invalidf("it is not a PredictionLog: %w", err)
	}
	for i := 0; i < s.options.Warmups && err == nil; i++ {
		switch kind := log.LogType.(type) {
		case *servingpb.PredictionLog_PredictLog:
			_, err = s.Predict(ctx, kind.PredictLog.Request)
		case *servingpb.PredictionLog_ClassifyLog:
			_, err = s.Classify(ctx, kind.ClassifyLog.Request)
		case *servingpb.PredictionLog_RegressLog:
			_, err = s.Regress(ctx, kind.RegressLog.Request)
		case *servingpb.PredictionLog_MultiInferenceLog:
			_, err = s.MultiInference(ctx, kind.MultiInferenceLog.Request)
		default:
			err = status.Errorf(status.Unimplemented, "it is not a predict, classify, regress or multi-inference log")
		}
	}
	return err
}
