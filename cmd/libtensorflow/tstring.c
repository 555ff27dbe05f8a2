#include "internal.h"

void TF_StringInit(TF_TString* s) { TF_TString_Init(s); }

void TF_StringDealloc(TF_TString* s) { TF_TString_Dealloc(s); }

void TF_StringCopy(TF_TString* dst, const char* src, size_t size) { TF_TString_Copy(dst, src, size); }

void TF_StringAssignView(TF_TString* dst, const char* src, size_t size) { TF_TString_AssignView(dst, src, size); }

const char* TF_StringGetDataPointer(const TF_TString* s) { return TF_TString_GetDataPointer(s); }

TF_TString_Type TF_StringGetType(const TF_TString* s) { return TF_TString_GetType(s); }

size_t TF_StringGetSize(const TF_TString* s) { return TF_TString_GetSize(s); }

size_t TF_StringGetCapacity(const TF_TString* s) { return TF_TString_GetCapacity(s); }
