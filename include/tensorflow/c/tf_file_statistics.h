// What TF_FileStat reports.
#ifndef RUNNEL_TENSORFLOW_C_TF_FILE_STATISTICS_H_
#define RUNNEL_TENSORFLOW_C_TF_FILE_STATISTICS_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct TF_FileStatistics {
  int64_t length;
  int64_t mtime_nsec;  // Since the Unix epoch.
  bool is_directory;
} TF_FileStatistics;

#endif
