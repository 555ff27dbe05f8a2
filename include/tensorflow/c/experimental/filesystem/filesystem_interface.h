// What a file system plugin supplies. TF_RegisterFilesystemPlugin loads one.
//
// Only the members marked "required" must be set. For one that is NULL, the library builds the
// operation from the others where a default is named, and reports TF_UNIMPLEMENTED otherwise.
// Any function may be called from several threads at once.
#ifndef RUNNEL_TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_
#define RUNNEL_TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_file_statistics.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// The library owns these four structs, and the plugin owns what they point to.
typedef struct TF_Filesystem { void* plugin_filesystem; } TF_Filesystem;
typedef struct TF_RandomAccessFile { void* plugin_file; } TF_RandomAccessFile;
typedef struct TF_WritableFile { void* plugin_file; } TF_WritableFile;
typedef struct TF_ReadOnlyMemoryRegion { void* plugin_memory_region; } TF_ReadOnlyMemoryRegion;

typedef struct TF_RandomAccessFileOps {
  void (*cleanup)(TF_RandomAccessFile* file);  // Required.
  // Returns the number of bytes read, with TF_OUT_OF_RANGE if the file ended first.
  int64_t (*read)(const TF_RandomAccessFile* file, uint64_t offset, size_t n, char* buffer, TF_Status* status);
} TF_RandomAccessFileOps;

typedef struct TF_WritableFileOps {
  void (*cleanup)(TF_WritableFile* file);  // Required. It follows close.
  void (*append)(const TF_WritableFile* file, const char* buffer, size_t n, TF_Status* status);
  int64_t (*tell)(const TF_WritableFile* file, TF_Status* status);  // Never called.
  void (*flush)(const TF_WritableFile* file, TF_Status* status);    // Default: nothing.
  void (*sync)(const TF_WritableFile* file, TF_Status* status);     // Default: flush.
  void (*close)(const TF_WritableFile* file, TF_Status* status);
} TF_WritableFileOps;

// All three are required if the table is there, though Runnel maps no file.
typedef struct TF_ReadOnlyMemoryRegionOps {
  void (*cleanup)(TF_ReadOnlyMemoryRegion* region);
  const void* (*data)(const TF_ReadOnlyMemoryRegion* region);
  uint64_t (*length)(const TF_ReadOnlyMemoryRegion* region);
} TF_ReadOnlyMemoryRegionOps;

// Transactions and options are declared so that plugins compile. Runnel uses neither.
typedef struct TF_TransactionToken {
  void* token;
  TF_Filesystem* owner;
} TF_TransactionToken;

typedef enum TF_Filesystem_Option_Type {
  TF_Filesystem_Option_Type_Int,
  TF_Filesystem_Option_Type_Real,
  TF_Filesystem_Option_Type_Buffer,
  TF_Filesystem_Num_Option_Types
} TF_Filesystem_Option_Type;

typedef union TF_Filesystem_Option_Value_Union {
  int64_t int_val;
  double real_val;
  struct { char* buf; int buf_length; } buffer_val;
} TF_Filesystem_Option_Value_Union;

typedef struct TF_Filesystem_Option_Value {
  int type_tag, num_values;
  TF_Filesystem_Option_Value_Union* values;
} TF_Filesystem_Option_Value;

typedef struct TF_Filesystem_Option {
  char *name, *description;
  int per_file;
  TF_Filesystem_Option_Value* value;
} TF_Filesystem_Option;

// Each path has been through translate_name. Strings and arrays that the plugin returns come from
// its own allocator, and the library gives them to plugin_memory_free.
typedef struct TF_FilesystemOps {
  void (*init)(TF_Filesystem* fs, TF_Status* status);  // Required.
  void (*cleanup)(TF_Filesystem* fs);                  // Required.

  void (*new_random_access_file)(const TF_Filesystem* fs, const char* path, TF_RandomAccessFile* file, TF_Status* status);
  void (*new_writable_file)(const TF_Filesystem* fs, const char* path, TF_WritableFile* file, TF_Status* status);
  // Default: read the file and write it again.
  void (*new_appendable_file)(const TF_Filesystem* fs, const char* path, TF_WritableFile* file, TF_Status* status);
  // Never called.
  void (*new_read_only_memory_region_from_file)(const TF_Filesystem* fs, const char* path,
      TF_ReadOnlyMemoryRegion* region, TF_Status* status);

  void (*create_dir)(const TF_Filesystem* fs, const char* path, TF_Status* status);
  // Default: create_dir for each missing folder.
  void (*recursively_create_dir)(const TF_Filesystem* fs, const char* path, TF_Status* status);
  void (*delete_file)(const TF_Filesystem* fs, const char* path, TF_Status* status);
  // TF_FAILED_PRECONDITION if the folder is not empty.
  void (*delete_dir)(const TF_Filesystem* fs, const char* path, TF_Status* status);
  // Default: get_children, delete_file and delete_dir.
  void (*delete_recursively)(const TF_Filesystem* fs, const char* path, uint64_t* undeleted_files,
      uint64_t* undeleted_dirs, TF_Status* status);
  // Default: copy_file, then delete_file.
  void (*rename_file)(const TF_Filesystem* fs, const char* from, const char* to, TF_Status* status);
  // Default: read one and write the other.
  void (*copy_file)(const TF_Filesystem* fs, const char* from, const char* to, TF_Status* status);

  void (*path_exists)(const TF_Filesystem* fs, const char* path, TF_Status* status);  // Never called.
  bool (*paths_exist)(const TF_Filesystem* fs, char** paths, int count, TF_Status** statuses);  // Never called.
  // Default: is_directory and get_file_size.
  void (*stat)(const TF_Filesystem* fs, const char* path, TF_FileStatistics* stats, TF_Status* status);
  bool (*is_directory)(const TF_Filesystem* fs, const char* path, TF_Status* status);       // Default: stat.
  int64_t (*get_file_size)(const TF_Filesystem* fs, const char* path, TF_Status* status);  // Default: stat.
  // Default: drop the scheme and the host, and clean what is left.
  char* (*translate_name)(const TF_Filesystem* fs, const char* uri);
  // These two return the number of entries, or -1.
  int (*get_children)(const TF_Filesystem* fs, const char* path, char*** entries, TF_Status* status);
  // The pattern and its matches are whole URIs. Default: get_children.
  int (*get_matching_paths)(const TF_Filesystem* fs, const char* pattern, char*** entries, TF_Status* status);

  // The rest are never called.
  void (*flush_caches)(const TF_Filesystem*);
  int (*start_transaction)(const TF_Filesystem*, TF_TransactionToken**, TF_Status*);
  int (*end_transaction)(const TF_Filesystem*, TF_TransactionToken*, TF_Status*);
  int (*add_to_transaction)(const TF_Filesystem*, const char*, TF_TransactionToken*, TF_Status*);
  int (*get_transaction_for_path)(const TF_Filesystem*, const char*, TF_TransactionToken**, TF_Status*);
  int (*get_or_start_transaction_for_path)(const TF_Filesystem*, const char*, TF_TransactionToken**, TF_Status*);
  char* (*decode_transaction_token)(const TF_Filesystem*, const TF_TransactionToken*);
  void (*get_filesystem_configuration)(const TF_Filesystem*, TF_Filesystem_Option**, int*, TF_Status*);
  void (*set_filesystem_configuration)(const TF_Filesystem*, const TF_Filesystem_Option*, int, TF_Status*);
  void (*get_filesystem_configuration_option)(const TF_Filesystem*, const char*, TF_Filesystem_Option**, TF_Status*);
  void (*set_filesystem_configuration_option)(const TF_Filesystem*, const TF_Filesystem_Option*, TF_Status*);
  void (*get_filesystem_configuration_keys)(const TF_Filesystem*, char**, int*, TF_Status*);
} TF_FilesystemOps;

// A table with another ABI number is refused. One with another API number is used as far as its
// size reaches, with a warning.
enum {
  TF_FILESYSTEM_OPS_ABI = 0,
  TF_FILESYSTEM_OPS_API = 0,
  TF_RANDOM_ACCESS_FILE_OPS_ABI = 0,
  TF_RANDOM_ACCESS_FILE_OPS_API = 0,
  TF_WRITABLE_FILE_OPS_ABI = 0,
  TF_WRITABLE_FILE_OPS_API = 0,
  TF_READ_ONLY_MEMORY_REGION_OPS_ABI = 0,
  TF_READ_ONLY_MEMORY_REGION_OPS_API = 0
};
#define TF_FILESYSTEM_OPS_SIZE sizeof(TF_FilesystemOps)
#define TF_RANDOM_ACCESS_FILE_OPS_SIZE sizeof(TF_RandomAccessFileOps)
#define TF_WRITABLE_FILE_OPS_SIZE sizeof(TF_WritableFileOps)
#define TF_READ_ONLY_MEMORY_REGION_OPS_SIZE sizeof(TF_ReadOnlyMemoryRegionOps)

// One scheme. The library copies the name and the tables, and then frees them.
typedef struct TF_FilesystemPluginOps {
  char* scheme;

  int filesystem_ops_abi, filesystem_ops_api;
  size_t filesystem_ops_size;
  TF_FilesystemOps* filesystem_ops;  // Required.

  int random_access_file_ops_abi, random_access_file_ops_api;
  size_t random_access_file_ops_size;
  TF_RandomAccessFileOps* random_access_file_ops;

  int writable_file_ops_abi, writable_file_ops_api;
  size_t writable_file_ops_size;
  TF_WritableFileOps* writable_file_ops;

  int read_only_memory_region_ops_abi, read_only_memory_region_ops_api;
  size_t read_only_memory_region_ops_size;
  TF_ReadOnlyMemoryRegionOps* read_only_memory_region_ops;
} TF_FilesystemPluginOps;

typedef struct TF_FilesystemPluginInfo {
  size_t num_schemes;
  TF_FilesystemPluginOps* ops;                   // The library frees this array too.
  void* (*plugin_memory_allocate)(size_t size);  // Required.
  void (*plugin_memory_free)(void* block);       // Required. It must accept NULL.
} TF_FilesystemPluginInfo;

// Records the versions and sizes that the plugin was compiled with.
static inline void TF_SetFilesystemVersionMetadata(TF_FilesystemPluginOps* ops) {
#define RUNNEL_STAMP(table, NAME) \
  (ops->table##_abi = NAME##_ABI, ops->table##_api = NAME##_API, ops->table##_size = NAME##_SIZE)
  RUNNEL_STAMP(filesystem_ops, TF_FILESYSTEM_OPS);
  RUNNEL_STAMP(random_access_file_ops, TF_RANDOM_ACCESS_FILE_OPS);
  RUNNEL_STAMP(writable_file_ops, TF_WRITABLE_FILE_OPS);
  RUNNEL_STAMP(read_only_memory_region_ops, TF_READ_ONLY_MEMORY_REGION_OPS);
#undef RUNNEL_STAMP
}

// The plugin defines this, and fills in `info`.
TF_CAPI_EXPORT void TF_InitPlugin(TF_FilesystemPluginInfo* info);

#ifdef __cplusplus
}
#endif

#endif
