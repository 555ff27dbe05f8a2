package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

const loopback = "127.0.0.1"

// process is a server that the benchmark started.
type process struct {
	*exec.Cmd
	address string
}

// launch starts a program on a free port, which replaces PORT in its arguments, and waits until it listens.
func launch(ctx context.Context, program string, args ...string) (*process, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	_ = listener.Close()
	for i := range args {
		args[i] = strings.Replace(args[i], "PORT", strings.TrimPrefix(address, loopback+":"), 1)
	}
	p := &process{exec.CommandContext(ctx, program, args...), address}
	p.Stderr = os.Stderr
	if err := p.Start(); err != nil {
		return nil, err
	}
	err = await(ctx, program+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// serve starts Runnel with the model "m".
func (b *bench) serve(ctx context.Context, base string, flags ...string) (*process, error) {
	return launch(ctx, b.runnel, append([]string{"serve", "--model_name=m", "--model_base_path=" + base, "--log_level=warn"}, flags...)...)
}

func (p *process) stop() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p *process) residentMB() (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.Process.Pid))
	var total, pages int
	if err == nil {
		_, err = fmt.Sscan(string(text), &total, &pages)
	}
	return float64(pages*os.Getpagesize()) / (1 << 20), err
}

func await(ctx context.Context, what string, holds func() bool) error {
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil || time.Since(start) > 30*time.Second {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}
