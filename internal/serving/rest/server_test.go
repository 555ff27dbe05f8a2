package rest

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"time"
)

func TestSilentConnectionIsClosed(t *testing.T) {
	s := NewServer(new(Handler), slog.New(slog.DiscardHandler))
	s.tick = time.Millisecond
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Serve(l) }()
	defer s.Drain(t.Context())
	c, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(c); err != nil {
		t.Fatal(err)
	}
}
