// TF_TString, the element of a string tensor. Programs compile this code into themselves, and the
// library frees what they allocate, so the layout and the use of malloc are part of the ABI.
#ifndef RUNNEL_TENSORFLOW_CORE_PLATFORM_CTSTRING_H_
#define RUNNEL_TENSORFLOW_CORE_PLATFORM_CTSTRING_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "Runnel supports only little-endian machines"
#endif

// Every form starts with a field that holds the size times four, plus one of these.
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,   // The bytes are in the struct.
  TF_TSTR_LARGE = 1,   // The string owns a block from malloc.
  TF_TSTR_OFFSET = 2,  // The bytes lie at a distance from the struct.
  TF_TSTR_VIEW = 3,    // The bytes are someone else's.
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size, cap;
  char* ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size, offset, count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char* ptr;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

// Small and large strings end in a NUL, which neither size nor capacity counts.
typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

static inline void TF_TString_Init(TF_TString* s) { memset(s, 0, sizeof *s); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString* s) {
  return (TF_TString_Type)(s->u.raw.raw[0] & TF_TSTR_TYPE_MASK);
}

// Leaves the string empty, so a second call does no harm.
static inline void TF_TString_Dealloc(TF_TString* s) {
  if (TF_TString_GetType(s) != TF_TSTR_LARGE) return;
  free(s->u.large.ptr);
  TF_TString_Init(s);
}

static inline size_t TF_TString_GetSize(const TF_TString* s) {
  TF_TString_Type type = TF_TString_GetType(s);
  if (type == TF_TSTR_SMALL) return s->u.smll.size / 4;
  return type == TF_TSTR_OFFSET ? s->u.offset.size / 4 : s->u.large.size / 4;
}

// Returns 0 if the string does not own its bytes.
static inline size_t TF_TString_GetCapacity(const TF_TString* s) {
  TF_TString_Type type = TF_TString_GetType(s);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? s->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* s) {
  TF_TString_Type type = TF_TString_GetType(s);
  if (type == TF_TSTR_SMALL) return s->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char*)s + s->u.offset.offset;
  return type == TF_TSTR_LARGE ? s->u.large.ptr : s->u.view.ptr;
}

// Not part of the API. Gives the string fresh storage for `room` bytes and the given size, keeping
// what fits of its contents.
static inline char* TF_TString_Rehouse_(TF_TString* s, size_t size, size_t room) {
  size_t kept = TF_TString_GetSize(s) < size ? TF_TString_GetSize(s) : size;
  TF_TString fresh;
  char* bytes = fresh.u.smll.str;
  TF_TString_Init(&fresh);
  if (room <= TF_TString_SmallCapacity) {
    fresh.u.smll.size = (uint8_t)(size * 4);
  } else {
    fresh.u.large.size = size * 4 + TF_TSTR_LARGE;
    fresh.u.large.cap = room | 15;
    fresh.u.large.ptr = bytes = (char*)malloc(fresh.u.large.cap + 1);
    if (!bytes) abort();
  }
  if (kept) memcpy(bytes, TF_TString_GetDataPointer(s), kept);
  bytes[size] = 0;
  TF_TString_Dealloc(s);
  *s = fresh;
  return room <= TF_TString_SmallCapacity ? s->u.smll.str : s->u.large.ptr;
}

// Afterwards the string owns its bytes. Those beyond the old size are unspecified.
static inline char* TF_TString_ResizeUninitialized(TF_TString* s, size_t size) {
  size_t room = TF_TString_GetCapacity(s);
  if (size <= TF_TString_SmallCapacity || size > room) return TF_TString_Rehouse_(s, size, size);
  if (size < TF_TString_GetSize(s) && size < room / 2) return TF_TString_Rehouse_(s, size, room / 2);
  s->u.large.size = size * 4 + TF_TSTR_LARGE;
  s->u.large.ptr[size] = 0;
  return s->u.large.ptr;
}

static inline char* TF_TString_Resize(TF_TString* s, size_t size, char filler) {
  size_t old = TF_TString_GetSize(s);
  char* bytes = TF_TString_ResizeUninitialized(s, size);
  if (old < size) memset(bytes + old, filler, size - old);
  return bytes;
}

// Copies the bytes first if the string does not own them.
static inline char* TF_TString_GetMutableDataPointer(TF_TString* s) {
  size_t size = TF_TString_GetSize(s);
  if (TF_TString_GetCapacity(s) == 0) return TF_TString_Rehouse_(s, size, size);
  return TF_TString_GetType(s) == TF_TSTR_SMALL ? s->u.smll.str : s->u.large.ptr;
}

static inline void TF_TString_Reserve(TF_TString* s, size_t room) {
  size_t size = TF_TString_GetSize(s);
  if (room > TF_TString_SmallCapacity && room > TF_TString_GetCapacity(s)) {
    TF_TString_Rehouse_(s, size, room > size ? room : size);
  }
}

// Grows to at least twice the capacity, if it grows at all.
static inline void TF_TString_ReserveAmortized(TF_TString* s, size_t room) {
  size_t have = TF_TString_GetCapacity(s);
  if (room > have) TF_TString_Reserve(s, room > 2 * have ? room : 2 * have);
}

// The bytes must outlive the string.
static inline void TF_TString_AssignView(TF_TString* dst, const char* src, size_t size) {
  TF_TString_Dealloc(dst);
  dst->u.view.size = size * 4 + TF_TSTR_VIEW;
  dst->u.view.ptr = src;
}

static inline void TF_TString_Copy(TF_TString* dst, const char* src, size_t size) {
  char* bytes = TF_TString_ResizeUninitialized(dst, size);
  if (size) memcpy(bytes, src, size);
}

static inline void TF_TString_AppendN(TF_TString* dst, const char* src, size_t size) {
  size_t old = TF_TString_GetSize(dst);
  if (size == 0) return;
  TF_TString_ReserveAmortized(dst, old + size);
  memcpy(TF_TString_ResizeUninitialized(dst, old + size) + old, src, size);
}

static inline void TF_TString_Append(TF_TString* dst, const TF_TString* src) {
  TF_TString_AppendN(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
}

// Copies the bytes if src owns them, and otherwise makes a view of them.
static inline void TF_TString_Assign(TF_TString* dst, const TF_TString* src) {
  if (dst == src) return;
  if (TF_TString_GetCapacity(src) == 0) {
    TF_TString_AssignView(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
  } else {
    TF_TString_Dealloc(dst);
    TF_TString_Copy(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
  }
}

// Like TF_TString_Assign, but takes the block of a large src and leaves it empty.
static inline void TF_TString_Move(TF_TString* dst, TF_TString* src) {
  if (dst == src || TF_TString_GetType(src) != TF_TSTR_LARGE) {
    TF_TString_Assign(dst, src);
    return;
  }
  TF_TString_Dealloc(dst);
  *dst = *src;
  TF_TString_Init(src);
}

#endif
