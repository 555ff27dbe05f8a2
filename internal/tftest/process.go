package tftest

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	roleVariable = "RUNNEL_TEST_ROLE"
	// patience is how long a process may take over one line on a loaded machine.
	patience = 3 * time.Minute
)

//go:embed testdata/loopback.c
var loopbackSource string

// Process is a program that a test talks to in lines. It is killed when the test ends.
type Process struct {
	t          testing.TB
	command    *exec.Cmd
	input      io.WriteCloser
	lines      chan string
	complaints string // the file of its standard error
	ended      chan struct{}
	outcome    error
}

// StartPython starts TensorFlow's Python with more "NAME=value" in its environment. Its servers listen
// on 127.0.0.1 only. Without TensorFlow, or off Linux, it skips the test.
func StartPython(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	python := os.Getenv("RUNNEL_TF_PYTHON")
	if python == "" || runtime.GOOS != "linux" {
		t.Skip("this needs Linux, and RUNNEL_TF_PYTHON")
	}
	shim := filepath.Join(t.TempDir(), "loopback.so")
	compile := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), "-shared", "-fPIC", "-o", shim, "-x", "c", "-")
	compile.Stdin = strings.NewReader(loopbackSource)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("building the library that keeps TensorFlow on 127.0.0.1: %v\n%s", err, output)
	}
	own := []string{"LD_PRELOAD=" + shim, "no_grpc_proxy=127.0.0.1,localhost", "PYTHONUNBUFFERED=1"}
	return Start(t, append(own, env...), python, args...)
}

// StartRole starts the test binary again, to play a [Role].
func StartRole(t testing.TB, role string, env []string, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Start(t, append([]string{roleVariable + "=" + role}, env...), self, args...)
}

// Role is for TestMain. In a process that was started for this role, it plays it and exits.
func Role(role string, play func() error) {
	if os.Getenv(roleVariable) != role {
		return
	}
	if err := play(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Start starts any program.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{
		t: t, command: exec.Command(program, args...), lines: make(chan string, 1<<12),
		complaints: filepath.Join(t.TempDir(), "stderr"), ended: make(chan struct{}),
	}
	complaints, err := os.Create(p.complaints)
	p.must(err)
	defer complaints.Close()
	p.command.Env, p.command.Stderr = append(os.Environ(), env...), complaints
	p.input, err = p.command.StdinPipe()
	p.must(err)
	output, err := p.command.StdoutPipe()
	p.must(err)
	p.must(p.command.Start())
	go func() {
		scanner := bufio.NewScanner(output)
		scanner.Buffer(nil, 64<<20)
		for scanner.Scan() {
			p.lines <- scanner.Text()
		}
		close(p.lines)
		p.outcome = p.command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.Kill()
		if text := p.Stderr(); t.Failed() && text != "" {
			t.Logf("process %d complained:\n%s", p.command.Process.Pid, text[max(0, len(text)-4000):])
		}
	})
	return p
}

func (p *Process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Send writes a line to the process.
func (p *Process) Send(line string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, line)
	p.must(err)
}

// Expect reads up to a line that starts with prefix, and returns the rest of that line without outer spaces.
func (p *Process) Expect(prefix string) string {
	p.t.Helper()
	var skipped []string
	for timeout := time.After(patience); ; {
		select {
		case line, open := <-p.lines:
			if rest, found := strings.CutPrefix(line, prefix); open && found {
				return strings.TrimSpace(rest)
			} else if !open {
				p.t.Fatalf("process %d ended without printing %q, after %q", p.command.Process.Pid, prefix, skipped)
			}
			skipped = append(skipped, line)
		case <-timeout:
			p.t.Fatalf("process %d did not print %q in %v, but %q", p.command.Process.Pid, prefix, patience, skipped)
		}
	}
}

// Wait closes the process's input, waits for its end, and returns the lines that were not read and how it ended.
func (p *Process) Wait() (output string, err error) {
	defer time.AfterFunc(patience, func() { _ = p.command.Process.Kill() }).Stop()
	_ = p.input.Close() // it is closed already if the process has ended
	var rest strings.Builder
	for line := range p.lines {
		rest.WriteString(line + "\n")
	}
	<-p.ended
	return rest.String(), p.outcome
}

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string {
	text, _ := os.ReadFile(p.complaints)
	return string(text)
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	p.must(p.command.Process.Signal(signal))
}

// Kill ends the process without warning, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended
	_, _ = p.Wait()
}

// Ports are handed out in turn from below the range that the system gives to outgoing connections,
// so that none is taken between the test's choosing it and a task's listening on it.
const firstPort, portCount = 10000, 22000

var (
	portOffset = rand.Uint32N(portCount)
	portsTried atomic.Uint32
)

// Addresses returns different host:port addresses on 127.0.0.1 that are free now.
func Addresses(t testing.TB, count int) (addresses []string) {
	t.Helper()
	for range portCount {
		if len(addresses) == count {
			return addresses
		}
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(portOffset+portsTried.Add(1))%portCount)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			addresses = append(addresses, address)
		}
	}
	t.Fatal("no port of 127.0.0.1 is free")
	return nil
}
