#include <string.h>

#include "internal.h"

static void free_data(void* data, size_t length) {
  (void)length;
  free(data);
}

TF_Buffer* TF_NewBuffer(void) { return rn_zeros(1, sizeof(TF_Buffer)); }

TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  void* data = bytes || !length ? malloc(length ? length : 1) : NULL;
  if (!data) return NULL;
  if (length) memcpy(data, bytes, length);
  TF_Buffer* buffer = TF_NewBuffer();
  *buffer = (TF_Buffer){data, length, free_data};
  return buffer;
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer && buffer->data_deallocator) buffer->data_deallocator((void*)buffer->data, buffer->length);
  free(buffer);
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return buffer ? *buffer : (TF_Buffer){0}; }
