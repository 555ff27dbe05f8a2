// Loads the plugins in a folder as the library itself is loaded, before any program can look for them.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "_cgo_export.h"
#include "tensorflow/c/logging.h"

#ifdef __linux__
#include <sys/auxv.h>

static int is_library(const struct dirent* entry) {
  const char* ending = strrchr(entry->d_name, '.');
  return entry->d_name[0] != '.' && ending && strcmp(ending, ".so") == 0;
}

static int by_name(const struct dirent** a, const struct dirent** b) { return strcmp((*a)->d_name, (*b)->d_name); }

static void load_folder(const char* folder, bool must_exist) {
  struct dirent** entries;
  int count = scandir(folder, &entries, is_library, by_name);
  if (count < 0) {
    if (must_exist || errno != ENOENT) TF_Log(TF_ERROR, "cannot read the plugin folder %s: %s", folder, strerror(errno));
    return;
  }
  for (int i = 0; i < count; free(entries[i++])) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
    loadInstalledPlugin(path);
  }
  free(entries);
}

__attribute__((constructor)) static void load_plugins(void) {
  Dl_info self, program;
  if (!dladdr((void*)load_plugins, &self)) return;
  // As part of a program, such as this package's test, the Go runtime has not started yet.
  if (dladdr((void*)getauxval(AT_PHDR), &program) && program.dli_fbase == self.dli_fbase) return;

  const char* chosen = secure_getenv("RUNNEL_PLUGINS");
  char folder[PATH_MAX + sizeof "/tensorflow-plugins"];
  if (!chosen) {
    if (!realpath(self.dli_fname, folder)) return;
    strcpy(strrchr(folder, '/'), "/tensorflow-plugins");
    load_folder(folder, false);
  } else if (chosen[0] == '/') {
    load_folder(chosen, true);
  } else if (chosen[0]) {
    TF_Log(TF_ERROR, "RUNNEL_PLUGINS must be an absolute path, not %s", chosen);
  }
}
#endif
