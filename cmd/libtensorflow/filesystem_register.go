package main

/*
// A plugin that a test loads finds the library's functions in the test program.
#cgo linux LDFLAGS: -rdynamic
#include "filesystem.h"
#include "tensorflow/c/logging.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/runnel-ml/runnel/extend"
	"github.com/runnel-ml/runnel/internal/status"
)

//export TF_RegisterFilesystemPlugin
func TF_RegisterFilesystemPlugin(filename *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(registerFileSystemPlugin(goString(filename)))
}

func registerFileSystemPlugin(filename string) error {
	runtime.LockOSThread() // loading goes by thread
	defer runtime.UnlockOSThread()
	_, err := loadPlugin(filename, func(l *pluginLibrary) error {
		entry := l.function("TF_InitPlugin")
		if entry == nil {
			return status.Errorf(status.NotFound, "it has no function TF_InitPlugin")
		}
		return registerFileSystems(entry)
	})
	return err
}

// registerFileSystems registers as many of a library's schemes as it can, and returns the first error.
func registerFileSystems(entry pluginFunction) (first error) {
	var info C.TF_FilesystemPluginInfo
	C.rn_fs_describe(entry, &info)
	if err := firstMissing(
		requirement{"plugin_memory_allocate", info.plugin_memory_allocate == nil},
		requirement{"plugin_memory_free", info.plugin_memory_free == nil},
		requirement{"ops", info.ops == nil && info.num_schemes > 0},
	); err != nil {
		return err
	}
	for _, ops := range unsafe.Slice(info.ops, info.num_schemes) {
		if err := registerScheme(&ops, info.plugin_memory_free); err != nil && first == nil {
			first = fmt.Errorf("scheme %q: %w", goString(ops.scheme), err)
		}
		for _, block := range []unsafe.Pointer{
			unsafe.Pointer(ops.scheme), unsafe.Pointer(ops.filesystem_ops), unsafe.Pointer(ops.random_access_file_ops),
			unsafe.Pointer(ops.writable_file_ops), unsafe.Pointer(ops.read_only_memory_region_ops),
		} {
			C.rn_call_with(info.plugin_memory_free, block)
		}
	}
	C.rn_call_with(info.plugin_memory_free, unsafe.Pointer(info.ops))
	return first
}

func registerScheme(ops *C.TF_FilesystemPluginOps, free pluginFunction) error {
	if ops.scheme == nil {
		return status.Invalidf("its name is NULL")
	}
	p := &pluginFileSystem{free: free}
	var regions C.TF_ReadOnlyMemoryRegionOps
	if err := cmp.Or(
		copyTable(&p.ops, ops.filesystem_ops, ops.filesystem_ops_size,
			tableVersion{"filesystem_ops", ops.filesystem_ops_abi, ops.filesystem_ops_api}),
		copyTable(&p.readers, ops.random_access_file_ops, ops.random_access_file_ops_size,
			tableVersion{"random_access_file_ops", ops.random_access_file_ops_abi, ops.random_access_file_ops_api}),
		copyTable(&p.writers, ops.writable_file_ops, ops.writable_file_ops_size,
			tableVersion{"writable_file_ops", ops.writable_file_ops_abi, ops.writable_file_ops_api}),
		copyTable(&regions, ops.read_only_memory_region_ops, ops.read_only_memory_region_ops_size,
			tableVersion{"read_only_memory_region_ops", ops.read_only_memory_region_ops_abi, ops.read_only_memory_region_ops_api}),
	); err != nil {
		return err
	}
	reads := ops.random_access_file_ops != nil || p.ops.new_random_access_file != nil
	writes := ops.writable_file_ops != nil || p.ops.new_writable_file != nil || p.ops.new_appendable_file != nil
	maps := ops.read_only_memory_region_ops != nil || p.ops.new_read_only_memory_region_from_file != nil
	if err := firstMissing(
		requirement{"filesystem_ops->init", p.ops.init == nil},
		requirement{"filesystem_ops->cleanup", p.ops.cleanup == nil},
		requirement{"random_access_file_ops->cleanup", reads && p.readers.cleanup == nil},
		requirement{"writable_file_ops->cleanup", writes && p.writers.cleanup == nil},
		requirement{"read_only_memory_region_ops->cleanup", maps && regions.cleanup == nil},
		requirement{"read_only_memory_region_ops->data", maps && regions.data == nil},
		requirement{"read_only_memory_region_ops->length", maps && regions.length == nil},
	); err != nil {
		return err
	}

	p.state = &cArray[C.TF_Filesystem](1)[0]
	err := withStatus(func(s *C.TF_Status) { C.rn_fs_init(p.ops.init, p.state, s) })
	if err == nil {
		if err = extend.RegisterFileSystem(goString(ops.scheme), p); err == nil {
			return nil
		}
		C.rn_fs_cleanup(p.ops.cleanup, p.state)
	}
	C.free(unsafe.Pointer(p.state))
	return err
}

type requirement struct {
	name    string
	missing bool
}

func firstMissing(requirements ...requirement) error {
	for _, r := range requirements {
		if r.missing {
			return status.Errorf(status.FailedPrecondition, "it does not supply %s, which is required", r.name)
		}
	}
	return nil
}

type tableVersion struct {
	table    string
	abi, api C.int
}

// copyTable copies the part of a plugin's table that both sides know, and leaves the rest NULL.
// All four tables have the same versions so far.
func copyTable[T any](to, from *T, size C.size_t, v tableVersion) error {
	switch {
	case from == nil:
		return nil
	case v.abi != C.TF_FILESYSTEM_OPS_ABI:
		return status.Errorf(status.FailedPrecondition, "its %s has ABI version %d, and this library needs version %d",
			v.table, int(v.abi), int(C.TF_FILESYSTEM_OPS_ABI))
	case v.api != C.TF_FILESYSTEM_OPS_API:
		C.rn_log(C.TF_WARNING, temporary(fmt.Sprintf("a plugin's %s has API version %d, and this library has version %d, so some operations may be missing",
			v.table, int(v.api), int(C.TF_FILESYSTEM_OPS_API))))
	}
	members := int(min(uintptr(size), unsafe.Sizeof(*to)) / unsafe.Sizeof(pluginFunction(nil)))
	copy(unsafe.Slice((*pluginFunction)(unsafe.Pointer(to)), members), unsafe.Slice((*pluginFunction)(unsafe.Pointer(from)), members))
	return nil
}
