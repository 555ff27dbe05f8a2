// Takes pairs of a verb and a name, and prints a line for each: the status code, and the result or the error.
#include "../extending/extending.h"
#include "tensorflow/c/env.h"

static void print_ops(TF_Library* library) {
  if (!library) return;
  TF_Buffer list = TF_GetOpList(library);
  const char* bytes = list.data;  // Each op here is under 128 bytes, and starts with its name.
  for (size_t at = 0; at < list.length; at += 2 + bytes[at + 1]) printf("[%.*s]", bytes[at + 3], bytes + at + 4);
  TF_DeleteLibraryHandle(library);
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  for (int i = 1; i + 1 < argc; i += 2) {
    const char *verb = argv[i], *name = argv[i + 1];
    if (strcmp(verb, "stat") == 0) TF_FileStat(name, &(TF_FileStatistics){0}, status);
    if (strcmp(verb, "load") == 0) print_ops(TF_LoadLibrary(name, status));
    if (strcmp(verb, "init") == 0) print_ops(TF_LoadPluggableDeviceLibrary(name, status));
    if (strcmp(verb, "run") == 0) {
      TFE_Context* ctx = context_with(1, false);
      TFE_DeleteOp(TFE_NewOp(ctx, name, status));
      if (TF_GetCode(status) == TF_OK) printf("%g", value_of(CALL(ctx, name, handle_of(scalar(3)))));
      TFE_DeleteContext(ctx);
    }
    printf(" code %d %s\n", TF_GetCode(status), TF_Message(status));
  }
}
