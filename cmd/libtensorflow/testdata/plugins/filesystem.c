// A file system plugin that keeps SCHEME://HOST/PATH in the local /PATH.
// It supplies only what the library cannot build. Each macro that it tests adds a feature or a fault.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

// The test reads this as the size of the file "/held": blocks, open files and live file systems.
static atomic_int held;

// Blocks are offset, so that giving one to plain free() fails.
static void* allocate(size_t size) { return held++, (char*)calloc(1, size + 16) + 16; }

static void release(void* block) {
  if (block) held--, free((char*)block - 16);
}

static void* duplicate(const void* data, size_t size) { return memcpy(allocate(size), data, size); }

static long checked(long result, TF_Status* s) {
  if (result < 0) TF_SetStatusFromIOError(s, errno, "test plugin");
  return result;
}

static void* open_file(const char* path, int flags, TF_Status* s) {
  int fd = checked(open(path, flags, 0600), s);
  return fd < 0 ? NULL : duplicate(&fd, sizeof fd);
}

static void close_file(int* fd) { close(*fd), release(fd); }

static void drop_reader(TF_RandomAccessFile* f) { close_file(f->plugin_file); }
static void drop_writer(TF_WritableFile* f) { close_file(f->plugin_file); }
static void finish(const TF_WritableFile* f, TF_Status* s) {}

static int64_t read_at(const TF_RandomAccessFile* f, uint64_t offset, size_t n, char* out, TF_Status* s) {
#ifdef FAILING_READ
  return TF_SetStatus(s, TF_UNAVAILABLE, "the store is down"), -1;
#endif
  long got = checked(pread(*(int*)f->plugin_file, out, n, offset), s);
  if (got >= 0 && (size_t)got < n) TF_SetStatus(s, TF_OUT_OF_RANGE, "the file ended");
  return got;
}

static void append(const TF_WritableFile* f, const char* data, size_t n, TF_Status* s) {
  checked(write(*(int*)f->plugin_file, data, n), s);
}

static void init(TF_Filesystem* fs, TF_Status* s) {
#ifdef FAILING_INIT
  TF_SetStatus(s, TF_UNAVAILABLE, "the store is down");
#else
  held++;
#endif
}

static void cleanup(TF_Filesystem* fs) { held--; }

#define OPERATION(name, ...) name(const TF_Filesystem* fs, const char* path, ##__VA_ARGS__, TF_Status* s)

static void OPERATION(new_reader, TF_RandomAccessFile* f) { f->plugin_file = open_file(path, O_RDONLY, s); }
static void OPERATION(new_writer, TF_WritableFile* f) { f->plugin_file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, s); }
static void OPERATION(create_dir) { checked(mkdir(path, 0700), s); }
static void OPERATION(delete_file) { checked(unlink(path), s); }
static void OPERATION(delete_dir) { checked(rmdir(path), s); }

static void OPERATION(describe, TF_FileStatistics* out) {
  struct stat info = {.st_size = held};
  if (strcmp(path, "/held") == 0 || checked(stat(path, &info), s) == 0)
    *out = (TF_FileStatistics){.length = info.st_size, .is_directory = S_ISDIR(info.st_mode)};
}

static int OPERATION(children, char*** names) {
  struct dirent** entries;
  int count = checked(scandir(path, &entries, NULL, NULL), s);
  if (count < 0) return -1;
  *names = allocate(count * sizeof **names);
  for (int i = 0; i < count; free(entries[i++])) (*names)[i] = duplicate(entries[i]->d_name, strlen(entries[i]->d_name) + 1);
  free(entries);
  return count;
}

#ifdef EXTRAS
static void OPERATION(new_appender, TF_WritableFile* f) { f->plugin_file = open_file(path, O_WRONLY | O_CREAT | O_APPEND, s); }
static void OPERATION(rename_file, const char* to) { checked(rename(path, to), s); }

static char* translate(const TF_Filesystem* fs, const char* uri) {
  const char* path = strchrnul(strstr(uri, "://") + 3, '/');
  return duplicate(path, strlen(path) + 1);
}
#endif

#ifndef NO_ENTRY
void TF_InitPlugin(TF_FilesystemPluginInfo* info) {
  TF_FilesystemOps files = {
      .init = init, .cleanup = cleanup, .new_random_access_file = new_reader, .new_writable_file = new_writer,
      .create_dir = create_dir, .delete_file = delete_file, .delete_dir = delete_dir, .stat = describe, .get_children = children,
#ifdef EXTRAS
      .new_appendable_file = new_appender, .rename_file = rename_file, .translate_name = translate,
#endif
  };
  TF_RandomAccessFileOps readers = {.cleanup = drop_reader, .read = read_at};
  TF_WritableFileOps writers = {.cleanup = drop_writer, .append = append, .close = finish};
  TF_FilesystemPluginOps ops = {
      .scheme = duplicate(SCHEME, sizeof SCHEME),
      .filesystem_ops = duplicate(&files, sizeof files),
      .random_access_file_ops = duplicate(&readers, sizeof readers),
      .writable_file_ops = duplicate(&writers, sizeof writers),
  };
  TF_SetFilesystemVersionMetadata(&ops);
  *info = (TF_FilesystemPluginInfo){1, duplicate(&ops, sizeof ops), allocate, release};
#ifdef CHANGE
  CHANGE;
#endif
}
#endif
