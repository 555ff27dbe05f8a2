package main

// #include "kernel.h"
// #include "tensorflow/c/env.h"
import "C"

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// pluginLibrary is a shared library and what it registered. None is ever unloaded.
type pluginLibrary struct {
	handle      unsafe.Pointer
	ops         []*pb.OpDef
	failure     error
	initialized bool // its TF_InitKernel has been called
}

var (
	libraryHandles table[*C.TF_Library, *C.TF_Buffer] // each is its list of ops

	// A plugin registers from its constructors, on the thread that loads it, and may load others there.
	loading       sync.Map // from a thread to its *pluginLibrary
	loadingTurn   sync.Mutex
	loadedPlugins = map[unsafe.Pointer]*pluginLibrary{}
)

// loadingLibrary returns the library whose code is registering things on this thread, or nil.
func loadingLibrary() *pluginLibrary {
	if library, found := loading.Load(C.rn_thread()); found {
		return library.(*pluginLibrary)
	}
	return nil
}

// noteOp records the outcome of a registration. Two libraries may hold the same op.
func (l *pluginLibrary) noteOp(def *pb.OpDef, err error) {
	switch {
	case err == nil:
		l.ops = append(l.ops, def)
	case !errors.Is(err, status.AlreadyExists) || !proto.Equal(def, opdef.Lookup(def.Name)):
		l.failure = cmp.Or(l.failure, err)
	}
}

// loadPlugin loads a library, unless it has been loaded before, and then calls more on it.
func loadPlugin(filename string, more func(*pluginLibrary) error) (ops []*pb.OpDef, err error) {
	thread := C.rn_thread()
	if outer := loadingLibrary(); outer != nil {
		defer loading.Store(thread, outer)
	} else {
		loadingTurn.Lock()
		defer loadingTurn.Unlock()
		defer loading.Delete(thread)
	}
	library := new(pluginLibrary)
	loading.Store(thread, library)
	if library.handle, err = openLibrary(filename); err == nil {
		library = cmp.Or(loadedPlugins[library.handle], library)
		loadedPlugins[library.handle] = library
		loading.Store(thread, library)
		if library.failure == nil && more != nil {
			err = more(library)
		}
	}
	if err = cmp.Or(library.failure, err); err != nil {
		return nil, fmt.Errorf("plugin %s: %w", filename, err)
	}
	return library.ops, nil
}

func openLibrary(filename string) (handle unsafe.Pointer, err error) {
	if filename == "" { // to dlopen that would mean the program
		return nil, status.Errorf(status.NotFound, "the name of the library is empty")
	}
	// Such a plugin might even load, with TensorFlow's own library in tow, and register its ops there.
	cause := cxxImport(filename)
	if cause == "" {
		err = callback(func(s *C.TF_Status) { handle = C.TF_LoadSharedLibrary(temporary(filename), s) })
		if err == nil || !cxxSymbol().MatchString(err.Error()) {
			return handle, err
		}
		cause = err.Error()
	}
	return nil, status.Errorf(status.NotFound, "it was built on TensorFlow's C++ ABI, which Runnel does not have; "+
		"only plugins that use the C API can load (%s)", cause)
}

// cxxSymbol matches the mangled names in TensorFlow's namespaces.
var cxxSymbol = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b_Z\w*(10tensorflow|N3tsl)`) })

// cxxImport says which of TensorFlow's C++ symbols a library needs, or returns "".
func cxxImport(filename string) string {
	if !strings.Contains(filename, "/") { // only the loader knows where it is
		return ""
	}
	file, err := elf.Open(filename)
	if err != nil {
		return ""
	}
	defer file.Close()
	symbols, _ := file.ImportedSymbols()
	for _, symbol := range symbols {
		// DLPack's functions, which Runnel has, are in that namespace too.
		if cxxSymbol().MatchString(symbol.Name) && !strings.Contains(symbol.Name, "TFE_") {
			return "it needs " + symbol.Name
		}
	}
	return ""
}

// function returns one of the library's functions, or nil.
func (l *pluginLibrary) function(name string) pluginFunction {
	return pluginFunction(C.TF_GetSymbolFromLibrary(l.handle, temporary(name), nil))
}

// initKernels calls TF_InitKernel, once.
func (l *pluginLibrary) initKernels() error {
	for _, entry := range []string{"SE_InitPlugin", "TFNPD_InitPlugin"} {
		if l.function(entry) != nil {
			return status.Errorf(status.Unimplemented, "it adds an accelerator through %s, and Runnel runs only on CPUs", entry)
		}
	}
	if f := l.function("TF_InitKernel"); f != nil && !l.initialized {
		l.initialized = true
		C.rn_plugin_init(f)
	}
	return nil
}

func newLibraryHandle(ops []*pb.OpDef) *C.TF_Library {
	list := newBuffer(encode(&pb.OpList{Op: ops}))
	return libraryHandles.add(&list)
}

//export TF_LoadLibrary
func TF_LoadLibrary(filename *C.const_char, s *C.TF_Status) *C.TF_Library {
	defer guard(s)
	return newLibraryHandle(must(loadPlugin(goString(filename), nil)))
}

//export TF_LoadPluggableDeviceLibrary
func TF_LoadPluggableDeviceLibrary(filename *C.const_char, s *C.TF_Status) *C.TF_Library {
	defer guard(s)
	return newLibraryHandle(must(loadPlugin(goString(filename), (*pluginLibrary).initKernels)))
}

//export TF_GetOpList
func TF_GetOpList(p *C.TF_Library) C.TF_Buffer {
	defer guard(nil)
	list := *libraryHandles.get(p)
	return C.TF_Buffer{data: list.data, length: list.length}
}

//export TF_DeleteLibraryHandle
func TF_DeleteLibraryHandle(p *C.TF_Library) {
	defer guard(nil)
	if list := libraryHandles.remove(p); list != nil {
		C.TF_DeleteBuffer(*list)
	}
}

//export TF_DeletePluggableDeviceLibraryHandle
func TF_DeletePluggableDeviceLibraryHandle(p *C.TF_Library) { TF_DeleteLibraryHandle(p) }

// loadInstalledPlugin loads a library of the plugin folder, which may hold ops, kernels and file systems. It logs any error.
//
//export loadInstalledPlugin
func loadInstalledPlugin(path *C.const_char) {
	defer guard(nil)
	must(loadPlugin(goString(path), func(l *pluginLibrary) error {
		if err := l.initKernels(); err != nil || l.function("TF_InitPlugin") == nil {
			return err
		}
		return registerFileSystems(l.function("TF_InitPlugin"))
	}))
}
