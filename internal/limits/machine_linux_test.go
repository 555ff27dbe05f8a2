package limits

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/runnel-ml/runnel/internal/status"
)

func TestContainerMemory(t *testing.T) {
	const cgroup, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/memory/"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no groups":        {nil, unlimited},
		"no limit":         {map[string]string{cgroup: "0::/a\n", v2 + "a/memory.max": "max\n"}, unlimited},
		"a tighter parent": {map[string]string{cgroup: "0::/a/b\n", v2 + "a/b/memory.max": "900\n", v2 + "a/memory.max": "700\n"}, 700},
		"its own root":     {map[string]string{cgroup: "0::/\n", v2 + "memory.max": "500\n"}, 500},
		"the host's name":  {map[string]string{cgroup: "5:cpu:/x\n4:memory:/docker/1\n0::/\n", v1 + "memory.limit_in_bytes": "300\n"}, 300},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := containerMemory(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

// A child process allocates all that Reserve allows. Had it allowed too much, Go would end the child.
func TestReserveKeepsWithinTheRlimits(t *testing.T) {
	const variable = "RUNNEL_TEST_RLIMIT"
	if resource, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		fillUnder(t, resource)
		return
	}
	for _, resource := range []int{syscall.RLIMIT_AS, syscall.RLIMIT_DATA} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+strconv.Itoa(resource))
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("rlimit %d: %v\n%.1000s", resource, err, output)
		}
	}
}

func fillUnder(t *testing.T, resource int) {
	const room, block = 768 << 20, 24 << 20
	setLimit := func(bytes int) {
		if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: uint64(bytes), Max: uint64(bytes)}); err != nil {
			t.Skip(err)
		}
	}
	setLimit(unlimited - 1)
	setLimit(unlimited - 1 - addressRoom() + room)
	if Capacity() > room {
		t.Fatalf("the capacity is %d, with room for %d", Capacity(), room)
	}
	for round := range 3 { // later ones live on what the first freed
		var held [][]byte
		var err error
		for err == nil {
			if err = Reserve(block); err == nil {
				held = append(held, make([]byte, block))
			}
		}
		if !errors.Is(err, status.ResourceExhausted) || len(held)*block < room/2 {
			t.Fatalf("round %d stopped at %d bytes with %v", round, len(held)*block, err)
		}
		runtime.KeepAlive(held)
	}
}
