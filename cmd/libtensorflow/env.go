package main

/*
#cgo linux LDFLAGS: -ldl
#include "internal.h"
#include "tensorflow/c/env.h"
*/
import "C"

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

var (
	allFiles      vfs.System
	writableFiles table[*C.TF_WritableFileHandle, vfs.Writer]
	stringStreams table[*C.TF_StringStream, stringStream]
)

// checkIO is check, with TensorFlow's code for each error of the operating system.
func checkIO(err error) {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		coded := withStatus(func(s *C.TF_Status) { C.TF_SetStatusFromIOError(s, C.int(number), nil) })
		err = &status.Error{Code: status.CodeOf(coded), Err: err}
	}
	check(err)
}

// withStatus returns the error that a C function leaves in a fresh status, as an error of a file system.
func withStatus(call func(*C.TF_Status)) error {
	s := C.TF_NewStatus()
	defer C.TF_DeleteStatus(s)
	if call(s); s.code == C.TF_OK {
		return nil
	}
	return vfs.Failure(status.Code(s.code), goString(s.message))
}

//export TF_CreateDir
func TF_CreateDir(dir *C.const_char, s *C.TF_Status) {
	defer guard(s)
	checkIO(allFiles.Mkdir(goString(dir)))
}

//export TF_DeleteDir
func TF_DeleteDir(dir *C.const_char, s *C.TF_Status) {
	defer guard(s)
	checkIO(allFiles.RemoveOne(goString(dir), true))
}

//export TF_DeleteFile
func TF_DeleteFile(name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	checkIO(allFiles.RemoveOne(goString(name), false))
}

//export TF_DeleteRecursively
func TF_DeleteRecursively(dir *C.const_char, filesLeft, foldersLeft *C.int64_t, s *C.TF_Status) {
	defer guard(s)
	if filesLeft == nil || foldersLeft == nil {
		failf("the places for the counts of what is left cannot be NULL")
	}
	files, folders, err := allFiles.RemoveTree(goString(dir))
	*filesLeft, *foldersLeft = C.int64_t(files), C.int64_t(folders)
	checkIO(err)
}

//export TF_FileStat
func TF_FileStat(name *C.const_char, stats *C.TF_FileStatistics, s *C.TF_Status) {
	defer guard(s)
	if stats == nil {
		failf("the place for the statistics is NULL")
	}
	info, err := allFiles.Stat(goString(name))
	checkIO(err)
	*stats = C.TF_FileStatistics{length: C.int64_t(info.Size()), is_directory: C.bool(info.IsDir())}
	if modified := info.ModTime(); !modified.IsZero() {
		stats.mtime_nsec = C.int64_t(modified.UnixNano())
	}
}

//export TF_NewWritableFile
func TF_NewWritableFile(name *C.const_char, handle **C.TF_WritableFileHandle, s *C.TF_Status) {
	defer guard(s)
	if handle == nil {
		failf("the place for the handle is NULL")
	}
	file, err := allFiles.Create(goString(name))
	checkIO(err)
	*handle = writableFiles.add(&file)
}

//export TF_AppendWritableFile
func TF_AppendWritableFile(handle *C.TF_WritableFileHandle, data *C.const_char, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	_, err := (*writableFiles.get(handle)).Write(bytesAt(unsafe.Pointer(data), size))
	checkIO(err)
}

//export TF_FlushWritableFile
func TF_FlushWritableFile(handle *C.TF_WritableFileHandle, s *C.TF_Status) {
	defer guard(s)
	checkIO(vfs.Flush(*writableFiles.get(handle)))
}

//export TF_SyncWritableFile
func TF_SyncWritableFile(handle *C.TF_WritableFileHandle, s *C.TF_Status) {
	defer guard(s)
	// A terminal or a pipe has no disk to reach.
	if err := (*writableFiles.get(handle)).Sync(); !errors.Is(err, syscall.EINVAL) {
		checkIO(err)
	}
}

//export TF_CloseWritableFile
func TF_CloseWritableFile(handle *C.TF_WritableFileHandle, s *C.TF_Status) {
	defer guard(s)
	file := *writableFiles.get(handle)
	writableFiles.remove(handle)
	checkIO(file.Close())
}

type stringStream struct {
	left    []string
	strings cStrings
}

//export TF_GetChildren
func TF_GetChildren(dir *C.const_char, s *C.TF_Status) (list *C.TF_StringStream) {
	defer guard(s)
	names, err := allFiles.Children(goString(dir))
	list = stringStreams.add(&stringStream{left: names}) // callers end the stream even after an error
	checkIO(err)
	return list
}

//export TF_StringStreamNext
func TF_StringStreamNext(list *C.TF_StringStream, next **C.const_char) C.bool {
	defer guard(nil)
	*place(next) = nil
	stream := stringStreams.get(list)
	if len(stream.left) == 0 {
		return false
	}
	*next, stream.left = stream.strings.get(stream.left[0]), stream.left[1:]
	return true
}

//export TF_StringStreamDone
func TF_StringStreamDone(list *C.TF_StringStream) {
	defer guard(nil)
	if stream := stringStreams.remove(list); stream != nil {
		stream.strings.free()
	}
}

// temporaryFolders returns the best folder for temporary files, if there is one.
// It asks C for the variables, since Go does not see what a C program sets.
func temporaryFolders() []string {
	variable := func(name string) string { return goString(C.getenv(temporary(name))) }
	for _, dir := range []string{variable("TEST_TMPDIR"), variable("TMPDIR"), variable("TMP"), "/tmp"} {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return []string{strings.TrimSuffix(dir, "/") + "/"}
		}
	}
	return nil
}

//export TF_GetLocalTempDirectories
func TF_GetLocalTempDirectories() *C.TF_StringStream {
	defer guard(nil)
	return stringStreams.add(&stringStream{left: temporaryFolders()})
}

// TF_GetTempFileName makes the file, empty, so that nobody else can take its name.
//
//export TF_GetTempFileName
func TF_GetTempFileName(extension *C.const_char) *C.char {
	defer guard(nil)
	pattern := "tmp_file_tensorflow_*"
	if ending := goString(extension); ending != "" {
		pattern += "." + ending
	}
	file := must(os.CreateTemp(append(temporaryFolders(), "")[0], pattern))
	check(file.Close())
	return C.CString(file.Name())
}
