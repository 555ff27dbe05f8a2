#include "tensorflow/c/logging.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "internal.h"

static long setting(const char* name) {
  const char* value = getenv(name);
  return value ? strtol(value, NULL, 10) : 0;
}

static void print(TF_LogLevel level, const char* format, va_list args) {
  if (level != TF_FATAL && (long)level < setting("TF_CPP_MIN_LOG_LEVEL")) return;
  flockfile(stderr);
  fprintf(stderr, "%c libtensorflow: ", "IWEF"[level]);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
  funlockfile(stderr);
}

void TF_Log(TF_LogLevel level, const char* format, ...) {
  if ((unsigned)level > TF_FATAL) return;
  va_list args;
  va_start(args, format);
  print(level, format, args);
  va_end(args);
  if (level == TF_FATAL) abort();
}

void TF_VLog(int level, const char* format, ...) {
  if (level > setting("TF_CPP_MAX_VLOG_LEVEL")) return;
  va_list args;
  va_start(args, format);
  print(TF_INFO, format, args);
  va_end(args);
}

void TF_DVLog(int level, const char* format, ...) { (void)level, (void)format; }

void rn_log(int level, const char* message) { TF_Log(level, "%s", message); }

typedef struct listener {
  void (*call)(const char*);
  struct listener* _Atomic next;
} listener;

static listener* _Atomic listeners;  // In order of registration. The list only grows.

void TF_RegisterLogListener(void (*call)(const char*)) {
  if (!call) return;
  listener *added = rn_zeros(1, sizeof *added), *found = NULL;
  added->call = call;
  for (listener* _Atomic* link = &listeners; !atomic_compare_exchange_strong(link, &found, added); found = NULL) {
    link = &found->next;
  }
}

bool rn_tell_listeners(const char* message) {
  listener* first = listeners;
  for (listener* l = first; l; l = l->next) l->call(message);
  return first != NULL;
}

// The library has no flags, and needs no setting up.
void TF_InitMain(const char* usage, int* argc, char*** argv) { (void)usage, (void)argc, (void)argv; }
