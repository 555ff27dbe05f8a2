package limits

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

func machineMemory() int {
	size := containerMemory(os.DirFS("/"))
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		size = min(size, clamp(uint64(info.Totalram)*uint64(info.Unit))) //nolint:unconvert // 32 bits wide on some CPUs
	}
	return size
}

// containerMemory returns the least limit of the process's control group and those above it.
// A container often sees its own group as the root, under the host's name for it; the walk up finds that too.
func containerMemory(root fs.FS) int {
	least := unlimited
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(controllers, "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for dir := path.Join(mount, path.Clean("/"+group)); len(dir) >= len(mount); dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(dir, file))
			if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
				least = min(least, clamp(limit))
			}
		}
	}
	return least
}

// addressRoom returns how many more bytes the rlimits let the process map.
func addressRoom() int {
	const sizeField, dataField = 0, 5 // of statm
	return min(rlimitRoom(syscall.RLIMIT_AS, sizeField), rlimitRoom(syscall.RLIMIT_DATA, dataField))
}

func rlimitRoom(resource, field int) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil || clamp(limit.Cur) == unlimited {
		return unlimited
	}
	pages := 0
	text, _ := os.ReadFile("/proc/self/statm")
	if fields := strings.Fields(string(text)); field < len(fields) {
		pages, _ = strconv.Atoi(fields[field])
	}
	return max(clamp(limit.Cur)-pages*os.Getpagesize(), 0)
}
