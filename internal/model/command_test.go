package model_test

import (
	"context"
	"flag"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/optest/mutate"
)

var wallCap = flag.Duration("cap", 2*time.Minute, "when to kill a command that was given a timeout of 2 s")

// TestDamagedModelsFailCleanlyInTheCommand is TestDamagedModelsFailCleanly with the default limits,
// in a process of its own that has 4 GB of address space. Running out of memory shows only there.
func TestDamagedModelsFailCleanlyInTheCommand(t *testing.T) {
	program := os.Getenv("RUNNEL_COMMAND")
	if program == "" || runtime.GOOS != "linux" {
		t.Skip("it needs Linux, and the built command line in RUNNEL_COMMAND")
	}
	oneLine := regexp.MustCompile(`(?m)^runnel: .*?(?:\[([A-Z_]+)\])?$`)
	outcomes, longest := map[string]int{}, time.Duration(0)
	eachOriginal(t, func(t *testing.T, o original) {
		for i := range uint64(*mutate.Effort) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, o.damage(mutate.New(*mutate.Seed<<32+i, ^uint64(crc32.ChecksumIEEE([]byte(t.Name())))))))
			args := []string{"-c", `ulimit -v 4000000 && exec "$@"`, "sh", program, "run", filepath.Join(dir, o.Model), "--timeout", "2s"}
			if o.Signature != "" {
				args = append(args, "--tags", strings.Join(o.Tags, ","), "--signature", o.Signature)
			}
			for name, file := range o.Inputs {
				args = append(args, "--input", name+"="+filepath.Join(o.dir, file))
			}
			for name, file := range o.Outputs {
				args = append(args, "--output", name+"="+filepath.Join(dir, filepath.Base(file)))
			}
			ctx, cancel := context.WithTimeout(t.Context(), *wallCap)
			command, start := exec.CommandContext(ctx, "sh", args...), time.Now()
			output, err := command.CombinedOutput()
			longest = max(longest, time.Since(start))
			cancel()
			switch message := oneLine.FindSubmatch(output); {
			case err == nil:
				outcomes["OK"]++
			case command.ProcessState.ExitCode() < 0 || message == nil || string(message[1]) == "INTERNAL":
				t.Errorf("copy %d: %v\n%.3000s", i, err, output)
			default:
				outcomes[string(message[1])]++
			}
			check(t, os.RemoveAll(dir))
		}
	})
	t.Logf("%v; the longest took %v", outcomes, longest)
}
