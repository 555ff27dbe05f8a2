package main

// #include "internal.h"
import "C"

import (
	"net"

	"google.golang.org/protobuf/encoding/prototext"

	_ "github.com/runnel-ml/runnel/cluster" // gives each task its services
	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// server is a TF_Server.
type server struct {
	*cluster.Task
	text cStrings
}

var servers table[*C.TF_Server, server]

//export TF_NewServer
func TF_NewServer(encoded C.const_bytes, size C.size_t, s *C.TF_Status) *C.TF_Server {
	defer guard(s)
	return servers.add(&server{Task: must(cluster.NewTask(parse[clusterpb.ServerDef](bytesAt(encoded, size)), cluster.Options{}))})
}

//export TF_ServerStart
func TF_ServerStart(p *C.TF_Server, s *C.TF_Status) {
	defer guard(s)
	check(servers.get(p).Start())
}

//export TF_ServerStop
func TF_ServerStop(p *C.TF_Server, s *C.TF_Status) {
	defer guard(s)
	check(servers.get(p).Stop())
}

//export TF_ServerJoin
func TF_ServerJoin(p *C.TF_Server, s *C.TF_Status) {
	defer guard(s)
	if task := servers.get(p).Task; task.Started() {
		check(task.Join())
	} else {
		check(task.Stop()) // as in TensorFlow, where nothing could end the wait
	}
}

//export TF_ServerTarget
func TF_ServerTarget(p *C.TF_Server) *C.const_char {
	defer guard(nil)
	server := servers.get(p)
	return server.text.get(server.Target())
}

//export TF_DeleteServer
func TF_DeleteServer(p *C.TF_Server) {
	defer guard(nil)
	if server := servers.remove(p); server != nil {
		defer server.text.free()
		check(server.Stop())
	}
}

//export TFE_GetServerDef
func TFE_GetServerDef(text *C.const_char, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	def, content := new(clusterpb.ServerDef), []byte(peek(text))
	check(new(limits.Set).CheckText(content))
	// A ConfigProto has many settings that mean nothing here, and that the schema therefore lacks.
	if err := (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(content, def); err != nil {
		check(status.Errorf(status.Internal, "cannot parse the ServerDef: %w", err)) // TensorFlow's code
	}
	return newBuffer(encode(def))
}

//export TF_PickUnusedPortOrDie
func TF_PickUnusedPortOrDie() C.int {
	defer guard(nil)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return C.int(listener.Addr().(*net.TCPAddr).Port)
}
