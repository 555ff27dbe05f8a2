package checkpoint

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	stateName    = "checkpoint"
	maxStateSize = 64 << 20
)

// Series is a folder of numbered checkpoints, and the state file that lists them.
type Series struct {
	Files vfs.FS
	Dir   string
	// Keep is how many checkpoints to keep. Zero means all.
	Keep int
}

func (s Series) readState() (*pb.CheckpointState, error) {
	name, state := vfs.Join(s.Dir, stateName), new(pb.CheckpointState)
	content, err := vfs.ReadFile(s.Files, name, maxStateSize)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err != nil {
		return nil, err
	}
	if err = new(limits.Set).CheckText(content); err == nil {
		err = prototext.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(content, state)
	}
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "%s is damaged: %w", name, err)
	}
	return state, nil
}

func (s Series) resolve(listed string) string {
	if listed == "" || filepath.IsAbs(listed) || strings.Contains(listed, "://") {
		return listed
	}
	return vfs.Join(s.Dir, listed)
}

// Latest returns the prefix of the newest checkpoint, or nothing if there is none yet.
func (s Series) Latest() (string, error) {
	state, err := s.readState()
	return s.resolve(state.GetModelCheckpointPath()), err
}

// Append saves what content returns for the next number, lists it as the newest, and then deletes
// those that are too old. Until the list is replaced, in one step, nothing in it is touched.
func (s Series) Append(content func(number int64) ([]bundle.Item, error)) (prefix string, err error) {
	if s.Keep < 0 {
		return "", status.Invalidf("cannot keep %d checkpoints", s.Keep)
	}
	state, err := s.readState()
	if err != nil {
		return "", err
	}
	number := lastNumber(state) + 1
	if number < 0 {
		return "", status.Errorf(status.OutOfRange, "the checkpoints in %s have used up their numbers", s.Dir)
	}
	name := "ckpt-" + strconv.FormatInt(number, 10)
	items, err := content(number)
	if err != nil {
		return "", err
	}
	s.removeDrafts(name)
	if err := bundle.Write(s.Files, s.resolve(name), items); err != nil {
		return "", err
	}
	expired := s.enlist(state, name)
	text, err := prototext.MarshalOptions{Multiline: true}.Marshal(state)
	if err == nil {
		err = vfs.WriteFile(s.Files, vfs.Join(s.Dir, stateName), text)
	}
	if err != nil {
		return "", err
	}
	vfs.Barrier(s.Files, s.Dir)
	for _, old := range expired {
		// The list may name any path, but only this folder is the series' own.
		if dir, _ := vfs.Split(s.resolve(old)); filepath.Clean(dir) == filepath.Clean(s.Dir) {
			bundle.Remove(s.Files, s.resolve(old))
		}
	}
	return s.resolve(name), nil
}

func lastNumber(state *pb.CheckpointState) (last int64) {
	for _, path := range append(slices.Clip(state.AllModelCheckpointPaths), state.ModelCheckpointPath) {
		if number, err := strconv.ParseInt(path[strings.LastIndexByte(path, '-')+1:], 10, 64); err == nil {
			last = max(last, number)
		}
	}
	return last
}

// removeDrafts clears away what an interrupted attempt at the same checkpoint left.
func (s Series) removeDrafts(checkpoint string) {
	names, _ := s.Files.List(s.Dir)
	for _, name := range names {
		if base, _, _ := strings.Cut(name, "."); (base == checkpoint || base == stateName) && vfs.IsTemporary(name) {
			_ = s.Files.Remove(vfs.Join(s.Dir, name))
		}
	}
}

// enlist makes a checkpoint the newest, and returns those that drop off the list.
func (s Series) enlist(state *pb.CheckpointState, name string) (expired []string) {
	now := float64(time.Now().UnixMicro()) / 1e6
	if state.LastPreservedTimestamp == 0 {
		state.LastPreservedTimestamp = now - 1 // TensorFlow's manager ignores whatever is not newer than this
	}
	paths, times := append(state.AllModelCheckpointPaths, name), append(state.AllModelCheckpointTimestamps, now) //nolint:gocritic // stored below
	if len(times) != len(paths) {
		times = slices.Repeat([]float64{now}, len(paths))
	}
	drop := 0
	if s.Keep > 0 {
		drop = max(len(paths)-s.Keep, 0)
	}
	state.ModelCheckpointPath, state.AllModelCheckpointPaths, state.AllModelCheckpointTimestamps = name, paths[drop:], times[drop:]
	return paths[:drop]
}
