// Callers for the functions of a file system plugin.
#ifndef RUNNEL_FILESYSTEM_H_
#define RUNNEL_FILESYSTEM_H_

#include "caller.h"
#include "internal.h"
#include "tensorflow/c/env.h"
#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

#define FS const TF_Filesystem* fs, const char* path

CALLER(void, rn_fs_describe, (TF_FilesystemPluginInfo* info), (info))
CALLER(void, rn_fs_init, (TF_Filesystem* fs, TF_Status* s), (fs, s))
CALLER(void, rn_fs_cleanup, (TF_Filesystem* fs), (fs))
CALLER(char*, rn_fs_translate, (FS), (fs, path))
CALLER(void, rn_fs_act, (FS, TF_Status* s), (fs, path, s))
CALLER(void, rn_fs_pair, (FS, const char* to, TF_Status* s), (fs, path, to, s))
CALLER(void, rn_fs_stat, (FS, TF_FileStatistics* stats, TF_Status* s), (fs, path, stats, s))
CALLER(bool, rn_fs_test, (FS, TF_Status* s), (fs, path, s))
CALLER(int64_t, rn_fs_size, (FS, TF_Status* s), (fs, path, s))
CALLER(int, rn_fs_list, (FS, char*** names, TF_Status* s), (fs, path, names, s))
CALLER(void, rn_fs_clear, (FS, uint64_t* files, uint64_t* folders, TF_Status* s), (fs, path, files, folders, s))

CALLER(void, rn_reader_open, (FS, TF_RandomAccessFile* file, TF_Status* s), (fs, path, file, s))
CALLER(int64_t, rn_reader_read, (const TF_RandomAccessFile* file, uint64_t at, size_t n, char* out, TF_Status* s),
    (file, at, n, out, s))
CALLER(void, rn_reader_cleanup, (TF_RandomAccessFile* file), (file))

CALLER(void, rn_writer_open, (FS, TF_WritableFile* file, TF_Status* s), (fs, path, file, s))
CALLER(void, rn_writer_append, (const TF_WritableFile* file, const char* data, size_t n, TF_Status* s), (file, data, n, s))
CALLER(void, rn_writer_act, (const TF_WritableFile* file, TF_Status* s), (file, s))
CALLER(void, rn_writer_cleanup, (TF_WritableFile* file), (file))

#undef FS

#endif
