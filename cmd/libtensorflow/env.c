// The parts of env.h that need no Go: clocks, threads and shared libraries.
#define _GNU_SOURCE
#include "tensorflow/c/env.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "internal.h"
#include "tensorflow/c/logging.h"

uint64_t TF_NowNanos(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t TF_NowMicros(void) { return TF_NowNanos() / 1000; }

uint64_t TF_NowSeconds(void) { return TF_NowNanos() / 1000000000; }

struct TF_Thread {
  pthread_t id;
  void (*work)(void*);
  void* argument;
  char name[16];  // As much as Linux keeps.
};

void TF_DefaultThreadOptions(TF_ThreadOptions* options) { *options = (TF_ThreadOptions){.numa_node = -1}; }

static void* run_thread(void* argument) {
  TF_Thread* thread = argument;
#ifdef __linux__
  if (thread->name[0]) pthread_setname_np(pthread_self(), thread->name);
#endif
  thread->work(thread->argument);
  return NULL;
}

TF_Thread* TF_StartThread(const TF_ThreadOptions* options, const char* name, void (*work)(void*), void* argument) {
  if (!work) {
    TF_Log(TF_ERROR, "cannot start a thread whose function is NULL");
    return NULL;
  }
  TF_Thread* thread = rn_zeros(1, sizeof *thread);
  *thread = (TF_Thread){.work = work, .argument = argument};
  snprintf(thread->name, sizeof thread->name, "%s", name ? name : "");

  // The sizes are wishes: the default stands in for one that the system refuses.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (options && options->stack_size) pthread_attr_setstacksize(&attributes, options->stack_size);
  if (options && options->guard_size) pthread_attr_setguardsize(&attributes, options->guard_size);
  int error = pthread_create(&thread->id, &attributes, run_thread, thread);
  pthread_attr_destroy(&attributes);
  if (!error) return thread;
  TF_Log(TF_ERROR, "cannot start the thread \"%s\": %s", thread->name, strerror(error));
  free(thread);
  return NULL;
}

void TF_JoinThread(TF_Thread* thread) {
  if (thread) pthread_join(thread->id, NULL);
  free(thread);
}

static void* found(void* address, TF_Status* status) {
  const char* cause = address ? NULL : dlerror();
  TF_SetStatus(status, address ? TF_OK : TF_NOT_FOUND, cause ? cause : "the symbol's name or its value is NULL");
  return address;
}

void* TF_LoadSharedLibrary(const char* filename, TF_Status* status) {
  return found(dlopen(filename, RTLD_NOW | RTLD_LOCAL), status);
}

void* TF_GetSymbolFromLibrary(void* library, const char* name, TF_Status* status) {
  if (!library) {  // To dlsym that would mean every library.
    TF_SetStatus(status, TF_NOT_FOUND, "cannot look for a symbol in a library that is NULL");
    return NULL;
  }
  dlerror();
  return found(name ? dlsym(library, name) : NULL, status);
}
