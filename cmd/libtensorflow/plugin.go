package main

// #include "internal.h"
import "C"

import "unsafe"

// pluginFunction is what cgo makes of any C function pointer.
type pluginFunction = *[0]byte

// callback returns the error that a plugin's function leaves in a fresh status.
func callback(call func(*C.TF_Status)) error {
	s := C.TF_NewStatus()
	defer C.TF_DeleteStatus(s)
	call(s)
	return errorOf(s)
}

// view returns text that lasts until free.
func (c *cStrings) view(text string) C.TF_StringView {
	return C.TF_StringView{data: c.get(text), len: C.size_t(len(text))}
}

func viewedString(view *C.TF_StringView) string {
	if view == nil {
		return ""
	}
	return string(bytesAt(unsafe.Pointer(view.data), view.len))
}
