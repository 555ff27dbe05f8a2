package infer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const maxWarmupRecords = 1000

// warmUp replays the requests that lie beside a SavedModel's main file, if any. A frozen graph has neither.
func (s *Servable) warmUp(ctx context.Context, mainFile string) (err error) {
	if s.options.Warmups == 0 || mainFile == "" {
		return nil
	}
	var files vfs.FS = vfs.System{}
	if s.options.Model.Files == model.ReadOwnFolder {
		if files, err = vfs.Confine(mainFile); err != nil {
			return err
		}
	}
	dir, _ := vfs.Split(mainFile)
	name := vfs.Join(dir, "assets.extra", "tf_serving_warmup_requests")
	file, err := files.Open(name)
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
		content, err := s.readRecord(records)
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

// readRecord allows a record the size of a request and its response.
func (s *Servable) readRecord(records io.Reader) ([]byte, error) {
	limit := min(s.options.MaxInputBytes, math.MaxInt/4)
	source := &io.LimitedReader{R: records, N: 2*int64(limit) + quota.Overhead}
	content, err := record.Read(source)
	if err != nil && source.N == 0 {
		return nil, quota.TooLarge("half of the record", limit)
	}
	return content, err
}

func (s *Servable) replay(ctx context.Context, content []byte) (err error) {
	log := new(servingpb.PredictionLog)
	if err := footprint.Unmarshal(content, log, limits.Reserve); err != nil {
		return err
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
