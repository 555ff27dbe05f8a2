package main

// #include "internal.h"
import "C"

import (
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

const pageSize = 256

// table holds the Go objects, of type T, that C refers to by pointers of type P.
// Each pointer is the address of a cell, which holds its own index. Cells are reused, never freed.
type table[P comparable, T any] struct {
	pages atomic.Pointer[[]*page[T]]

	mu   sync.Mutex
	free []*uint
}

type page[T any] struct {
	cells   *[pageSize]uint // in C memory
	objects [pageSize]atomic.Pointer[T]
}

// add returns a new pointer to an object.
func (t *table[P, T]) add(object *T) P {
	t.mu.Lock()
	if len(t.free) == 0 {
		t.grow()
	}
	cell := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	t.mu.Unlock()
	t.slot(cell).Store(object)
	return *(*P)(unsafe.Pointer(&cell))
}

func (t *table[P, T]) grow() {
	var pages []*page[T]
	if old := t.pages.Load(); old != nil {
		pages = *old
	}
	cells := (*[pageSize]uint)(unsafe.Pointer(&cArray[uint](pageSize)[0]))
	for i := range cells {
		cells[i] = uint(len(pages)*pageSize + i)
		t.free = append(t.free, &cells[i])
	}
	pages = append(pages, &page[T]{cells: cells})
	t.pages.Store(&pages)
}

// slot returns where a cell's object is, or nil if the cell is not of this table.
func (t *table[P, T]) slot(cell *uint) *atomic.Pointer[T] {
	pages := t.pages.Load()
	if cell == nil || pages == nil || *cell/pageSize >= uint(len(*pages)) {
		return nil
	}
	if page := (*pages)[*cell/pageSize]; cell == &page.cells[*cell%pageSize] {
		return &page.objects[*cell%pageSize]
	}
	return nil
}

func cellOf[P comparable](p P) *uint { return *(**uint)(unsafe.Pointer(&p)) }

// find returns the object behind p, or nil if there is none.
func (t *table[P, T]) find(p P) *T {
	if slot := t.slot(cellOf(p)); slot != nil {
		return slot.Load()
	}
	return nil
}

// get returns the object behind p, or ends the call if there is none.
func (t *table[P, T]) get(p P) *T {
	object := t.find(p)
	if object == nil {
		_, name, _ := strings.Cut(reflect.TypeFor[P]().String(), "struct_")
		failf("a %s is NULL or has been deleted", name)
	}
	return object
}

// remove ends p and returns its object, or nil if there is none.
func (t *table[P, T]) remove(p P) *T {
	slot := t.slot(cellOf(p))
	if slot == nil {
		return nil
	}
	object := slot.Swap(nil)
	if object != nil {
		t.mu.Lock()
		t.free = append(t.free, cellOf(p))
		t.mu.Unlock()
	}
	return object
}

// cArray returns n zeros in C memory, to be released with freeArray. Its address is never NULL.
func cArray[T any](n int) []T {
	var element T
	return unsafe.Slice((*T)(C.rn_zeros(C.size_t(n), C.size_t(unsafe.Sizeof(element)))), max(n, 1))[:n]
}

func freeArray[T any](array []T) { C.free(unsafe.Pointer(unsafe.SliceData(array))) }

// cCopy is mapped into a cArray.
func cCopy[From, To any](from []From, convert func(From) To) []To {
	return append(cArray[To](len(from))[:0], mapped(from, convert)...)
}

// all returns the objects that the table holds.
func (t *table[P, T]) all() (objects []*T) {
	if pages := t.pages.Load(); pages != nil {
		for _, page := range *pages {
			for i := range page.objects {
				if object := page.objects[i].Load(); object != nil {
					objects = append(objects, object)
				}
			}
		}
	}
	return objects
}
