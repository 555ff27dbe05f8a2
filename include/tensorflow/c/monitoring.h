// Metrics, which eager/c_api_experimental.h includes.
//
// A metric has a name that is unique in the process, and as many labels as the digit in its type's
// name. It owns one cell for each combination of label values. Any thread may use a cell.
#ifndef RUNNEL_TENSORFLOW_C_MONITORING_H_
#define RUNNEL_TENSORFLOW_C_MONITORING_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Counters ----

typedef struct TFE_MonitoringCounterCell TFE_MonitoringCounterCell;
typedef struct TFE_MonitoringCounter0 TFE_MonitoringCounter0;
typedef struct TFE_MonitoringCounter1 TFE_MonitoringCounter1;
typedef struct TFE_MonitoringCounter2 TFE_MonitoringCounter2;

TF_CAPI_EXPORT void TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringCounterCell* cell,
    int64_t value);
TF_CAPI_EXPORT int64_t TFE_MonitoringCounterCellValue(TFE_MonitoringCounterCell* cell);

TF_CAPI_EXPORT TFE_MonitoringCounter0* TFE_MonitoringNewCounter0(const char* name,
    TF_Status* status, const char* description);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter0(
    TFE_MonitoringCounter0* counter);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter0(TFE_MonitoringCounter0* counter);

TF_CAPI_EXPORT TFE_MonitoringCounter1* TFE_MonitoringNewCounter1(const char* name,
    TF_Status* status, const char* description, const char* label1);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter1(
    TFE_MonitoringCounter1* counter, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter1(TFE_MonitoringCounter1* counter);

TF_CAPI_EXPORT TFE_MonitoringCounter2* TFE_MonitoringNewCounter2(const char* name,
    TF_Status* status, const char* description, const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter2(
    TFE_MonitoringCounter2* counter, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter2(TFE_MonitoringCounter2* counter);

// ---- Integer gauges ----

typedef struct TFE_MonitoringIntGaugeCell TFE_MonitoringIntGaugeCell;
typedef struct TFE_MonitoringIntGauge0 TFE_MonitoringIntGauge0;
typedef struct TFE_MonitoringIntGauge1 TFE_MonitoringIntGauge1;
typedef struct TFE_MonitoringIntGauge2 TFE_MonitoringIntGauge2;

TF_CAPI_EXPORT void TFE_MonitoringIntGaugeCellSet(TFE_MonitoringIntGaugeCell* cell, int64_t value);
TF_CAPI_EXPORT int64_t TFE_MonitoringIntGaugeCellValue(TFE_MonitoringIntGaugeCell* cell);

TF_CAPI_EXPORT TFE_MonitoringIntGauge0* TFE_MonitoringNewIntGauge0(const char* name,
    TF_Status* out_status, const char* description);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge0(
    TFE_MonitoringIntGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge0(TFE_MonitoringIntGauge0* gauge);

TF_CAPI_EXPORT TFE_MonitoringIntGauge1* TFE_MonitoringNewIntGauge1(const char* name,
    TF_Status* out_status, const char* description, const char* label1);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge1(
    TFE_MonitoringIntGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge1(TFE_MonitoringIntGauge1* gauge);

TF_CAPI_EXPORT TFE_MonitoringIntGauge2* TFE_MonitoringNewIntGauge2(const char* name,
    TF_Status* out_status, const char* description, const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge2(
    TFE_MonitoringIntGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge2(TFE_MonitoringIntGauge2* gauge);

// ---- Boolean gauges ----

typedef struct TFE_MonitoringBoolGaugeCell TFE_MonitoringBoolGaugeCell;
typedef struct TFE_MonitoringBoolGauge0 TFE_MonitoringBoolGauge0;
typedef struct TFE_MonitoringBoolGauge1 TFE_MonitoringBoolGauge1;
typedef struct TFE_MonitoringBoolGauge2 TFE_MonitoringBoolGauge2;

TF_CAPI_EXPORT void TFE_MonitoringBoolGaugeCellSet(TFE_MonitoringBoolGaugeCell* cell, bool value);
TF_CAPI_EXPORT bool TFE_MonitoringBoolGaugeCellValue(TFE_MonitoringBoolGaugeCell* cell);

TF_CAPI_EXPORT TFE_MonitoringBoolGauge0* TFE_MonitoringNewBoolGauge0(const char* name,
    TF_Status* out_status, const char* description);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge0(
    TFE_MonitoringBoolGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge0(TFE_MonitoringBoolGauge0* gauge);

TF_CAPI_EXPORT TFE_MonitoringBoolGauge1* TFE_MonitoringNewBoolGauge1(const char* name,
    TF_Status* out_status, const char* description, const char* label1);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge1(
    TFE_MonitoringBoolGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge1(TFE_MonitoringBoolGauge1* gauge);

TF_CAPI_EXPORT TFE_MonitoringBoolGauge2* TFE_MonitoringNewBoolGauge2(const char* name,
    TF_Status* out_status, const char* description, const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge2(
    TFE_MonitoringBoolGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge2(TFE_MonitoringBoolGauge2* gauge);

// ---- String gauges ----

typedef struct TFE_MonitoringStringGaugeCell TFE_MonitoringStringGaugeCell;
typedef struct TFE_MonitoringStringGauge0 TFE_MonitoringStringGauge0;
typedef struct TFE_MonitoringStringGauge1 TFE_MonitoringStringGauge1;
typedef struct TFE_MonitoringStringGauge2 TFE_MonitoringStringGauge2;
typedef struct TFE_MonitoringStringGauge3 TFE_MonitoringStringGauge3;
typedef struct TFE_MonitoringStringGauge4 TFE_MonitoringStringGauge4;

TF_CAPI_EXPORT void TFE_MonitoringStringGaugeCellSet(TFE_MonitoringStringGaugeCell* cell,
    const char* value);
// Fills the buffer with a copy.
TF_CAPI_EXPORT void TFE_MonitoringStringGaugeCellValue(TFE_MonitoringStringGaugeCell* cell,
    TF_Buffer* buf);

TF_CAPI_EXPORT TFE_MonitoringStringGauge0* TFE_MonitoringNewStringGauge0(const char* name,
    TF_Status* out_status, const char* description);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge0(
    TFE_MonitoringStringGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge0(TFE_MonitoringStringGauge0* gauge);

TF_CAPI_EXPORT TFE_MonitoringStringGauge1* TFE_MonitoringNewStringGauge1(const char* name,
    TF_Status* out_status, const char* description, const char* label1);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge1(
    TFE_MonitoringStringGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge1(TFE_MonitoringStringGauge1* gauge);

TF_CAPI_EXPORT TFE_MonitoringStringGauge2* TFE_MonitoringNewStringGauge2(const char* name,
    TF_Status* out_status, const char* description, const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge2(
    TFE_MonitoringStringGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge2(TFE_MonitoringStringGauge2* gauge);

TF_CAPI_EXPORT TFE_MonitoringStringGauge3* TFE_MonitoringNewStringGauge3(const char* name,
    TF_Status* out_status, const char* description, const char* label1, const char* label2,
    const char* label3);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge3(
    TFE_MonitoringStringGauge3* gauge, const char* label1, const char* label2, const char* label3);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge3(TFE_MonitoringStringGauge3* gauge);

TF_CAPI_EXPORT TFE_MonitoringStringGauge4* TFE_MonitoringNewStringGauge4(const char* name,
    TF_Status* out_status, const char* description, const char* label1, const char* label2,
    const char* label3, const char* label4);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge4(
    TFE_MonitoringStringGauge4* gauge, const char* label1, const char* label2, const char* label3,
    const char* label4);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge4(TFE_MonitoringStringGauge4* gauge);

// ---- Samplers ----

typedef struct TFE_MonitoringSamplerCell TFE_MonitoringSamplerCell;
typedef struct TFE_MonitoringSampler0 TFE_MonitoringSampler0;
typedef struct TFE_MonitoringSampler1 TFE_MonitoringSampler1;
typedef struct TFE_MonitoringSampler2 TFE_MonitoringSampler2;

typedef struct TFE_MonitoringBuckets TFE_MonitoringBuckets;

// The upper bounds are scale, scale * growth_factor, and so on. A sampler copies them.
TF_CAPI_EXPORT TFE_MonitoringBuckets* TFE_MonitoringNewExponentialBuckets(double scale,
    double growth_factor, int bucket_count);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBuckets(TFE_MonitoringBuckets* buckets);

TF_CAPI_EXPORT void TFE_MonitoringSamplerCellAdd(TFE_MonitoringSamplerCell* cell, double value);
// Fills the buffer with a HistogramProto.
TF_CAPI_EXPORT void TFE_MonitoringSamplerCellValue(TFE_MonitoringSamplerCell* cell, TF_Buffer* buf);

TF_CAPI_EXPORT TFE_MonitoringSampler0* TFE_MonitoringNewSampler0(const char* name,
    TFE_MonitoringBuckets* buckets, TF_Status* out_status, const char* description);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler0(
    TFE_MonitoringSampler0* sampler);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler0(TFE_MonitoringSampler0* sampler);

TF_CAPI_EXPORT TFE_MonitoringSampler1* TFE_MonitoringNewSampler1(const char* name,
    TFE_MonitoringBuckets* buckets, TF_Status* out_status, const char* description,
    const char* label1);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler1(
    TFE_MonitoringSampler1* sampler, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler1(TFE_MonitoringSampler1* sampler);

TF_CAPI_EXPORT TFE_MonitoringSampler2* TFE_MonitoringNewSampler2(const char* name,
    TFE_MonitoringBuckets* buckets, TF_Status* out_status, const char* description,
    const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler2(
    TFE_MonitoringSampler2* sampler, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler2(TFE_MonitoringSampler2* sampler);

#ifdef __cplusplus
}
#endif

#endif
