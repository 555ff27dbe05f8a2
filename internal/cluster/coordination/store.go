package coordination

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// store is the leader's keys and values. A key is a path, and the keys below it are its directory.
type store struct {
	mu      sync.Mutex
	values  map[string][]byte
	awaited map[string]*awaitedValue
}

// awaitedValue reaches those who wait for it even if it is deleted at once.
type awaitedValue struct {
	value   []byte
	set     chan struct{}
	waiters int
}

func serveStore(server *rpc.Server) {
	s := &store{values: map[string][]byte{}, awaited: map[string]*awaitedValue{}}
	insertKeyValue.Handle(server, s.insert)
	getKeyValue.Handle(server, s.get)
	tryGetKeyValue.Handle(server, s.tryGet)
	getKeyValueDir.Handle(server, s.list)
	deleteKeyValue.Handle(server, s.remove)
}

// normalize drops outer and doubled slashes.
func normalize(key string) string {
	return strings.Join(strings.FieldsFunc(key, func(r rune) bool { return r == '/' }), "/")
}

func (s *store) insert(_ context.Context, request *wire.InsertKeyValueRequest) (*wire.InsertKeyValueResponse, error) {
	key, value := normalize(request.Kv.GetKey()), request.Kv.GetValue()
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, exists := s.values[key]; exists && !request.AllowOverwrite {
		return nil, errorf(status.AlreadyExists, "key %q is set already", key)
	}
	s.values[key] = value
	if awaited := s.awaited[key]; awaited != nil {
		delete(s.awaited, key)
		awaited.value = value
		close(awaited.set)
	}
	return new(wire.InsertKeyValueResponse), nil
}

func (s *store) get(ctx context.Context, request *wire.GetKeyValueRequest) (*wire.GetKeyValueResponse, error) {
	key := normalize(request.Key)
	s.mu.Lock()
	defer s.mu.Unlock()
	value, exists := s.values[key]
	if !exists {
		awaited := s.awaited[key]
		if awaited == nil {
			awaited = &awaitedValue{set: make(chan struct{})}
			s.awaited[key] = awaited
		}
		awaited.waiters++
		s.mu.Unlock()
		cluster.Await(ctx, awaited.set)
		s.mu.Lock()
		if awaited.waiters--; !cluster.Happened(awaited.set) {
			if awaited.waiters == 0 {
				delete(s.awaited, key)
			}
			return nil, rpc.Interrupted(ctx, "key %q", key)
		}
		value = awaited.value
	}
	return &wire.GetKeyValueResponse{Kv: &wire.KeyValueEntry{Key: request.Key, Value: value}}, nil
}

func (s *store) tryGet(_ context.Context, request *wire.TryGetKeyValueRequest) (*wire.TryGetKeyValueResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, exists := s.values[normalize(request.Key)]
	if !exists {
		return nil, status.Errorf(status.NotFound, "key %q is not set", request.Key)
	}
	return &wire.TryGetKeyValueResponse{Kv: &wire.KeyValueEntry{Key: request.Key, Value: value}}, nil
}

func (s *store) list(_ context.Context, request *wire.GetKeyValueDirRequest) (*wire.GetKeyValueDirResponse, error) {
	prefix := normalize(request.DirectoryKey) + "/"
	response := &wire.GetKeyValueDirResponse{DirectoryKey: request.DirectoryKey}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range s.values {
		if strings.HasPrefix(key, prefix) {
			response.Kv = append(response.Kv, &wire.KeyValueEntry{Key: key, Value: value})
		}
	}
	slices.SortFunc(response.Kv, func(a, b *wire.KeyValueEntry) int { return strings.Compare(a.Key, b.Key) })
	return response, nil
}

func (s *store) remove(_ context.Context, request *wire.DeleteKeyValueRequest) (*wire.DeleteKeyValueResponse, error) {
	key := normalize(request.Key)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, key)
	if prefix := key + "/"; request.IsDirectory {
		maps.DeleteFunc(s.values, func(key string, _ []byte) bool { return strings.HasPrefix(key, prefix) })
	}
	return new(wire.DeleteKeyValueResponse), nil
}
