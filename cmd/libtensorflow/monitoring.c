// The metric functions, which differ only in their types and their count of labels.
#include "_cgo_export.h"

#define PARAMETERS_0
#define PARAMETERS_1 , const char* a
#define PARAMETERS_2 PARAMETERS_1, const char* b
#define PARAMETERS_3 PARAMETERS_2, const char* c
#define PARAMETERS_4 PARAMETERS_3, const char* d

#define LABELS_0 NULL
#define LABELS_1 (const char*[]){a}
#define LABELS_2 (const char*[]){a, b}
#define LABELS_3 (const char*[]){a, b, c}
#define LABELS_4 (const char*[]){a, b, c, d}

#define CELLS_AND_DELETE(kind, n)                                                                            \
  TFE_Monitoring##kind##Cell* TFE_MonitoringGetCell##kind##n(TFE_Monitoring##kind##n* metric PARAMETERS_##n) { \
    return (void*)metricCell((void*)metric, LABELS_##n, n);                                                  \
  }                                                                                                          \
  void TFE_MonitoringDelete##kind##n(TFE_Monitoring##kind##n* metric) { deleteMetric((void*)metric); }

#define METRIC(kind, n)                                                                         \
  TFE_Monitoring##kind##n* TFE_MonitoringNew##kind##n(const char* name, TF_Status* status,      \
                                                      const char* description PARAMETERS_##n) { \
    return (void*)newMetric(name, description, LABELS_##n, n, false, NULL, status);             \
  }                                                                                             \
  CELLS_AND_DELETE(kind, n)

#define SAMPLER(n)                                                                                                 \
  TFE_MonitoringSampler##n* TFE_MonitoringNewSampler##n(const char* name, TFE_MonitoringBuckets* buckets,          \
                                                        TF_Status* status, const char* description PARAMETERS_##n) { \
    return (void*)newMetric(name, description, LABELS_##n, n, true, buckets, status);                              \
  }                                                                                                                \
  CELLS_AND_DELETE(Sampler, n)

METRIC(Counter, 0)
METRIC(Counter, 1)
METRIC(Counter, 2)
void TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringCounterCell* c, int64_t step) { cellAdd((void*)c, step); }
int64_t TFE_MonitoringCounterCellValue(TFE_MonitoringCounterCell* c) { return cellNumber((void*)c); }

METRIC(IntGauge, 0)
METRIC(IntGauge, 1)
METRIC(IntGauge, 2)
void TFE_MonitoringIntGaugeCellSet(TFE_MonitoringIntGaugeCell* c, int64_t value) { cellSet((void*)c, value); }
int64_t TFE_MonitoringIntGaugeCellValue(TFE_MonitoringIntGaugeCell* c) { return cellNumber((void*)c); }

METRIC(BoolGauge, 0)
METRIC(BoolGauge, 1)
METRIC(BoolGauge, 2)
void TFE_MonitoringBoolGaugeCellSet(TFE_MonitoringBoolGaugeCell* c, bool value) { cellSet((void*)c, value); }
bool TFE_MonitoringBoolGaugeCellValue(TFE_MonitoringBoolGaugeCell* c) { return cellNumber((void*)c); }

METRIC(StringGauge, 0)
METRIC(StringGauge, 1)
METRIC(StringGauge, 2)
METRIC(StringGauge, 3)
METRIC(StringGauge, 4)
void TFE_MonitoringStringGaugeCellSet(TFE_MonitoringStringGaugeCell* c, const char* text) { cellSetText((void*)c, text); }
void TFE_MonitoringStringGaugeCellValue(TFE_MonitoringStringGaugeCell* c, TF_Buffer* out) { cellBytes((void*)c, out); }

SAMPLER(0)
SAMPLER(1)
SAMPLER(2)
void TFE_MonitoringSamplerCellAdd(TFE_MonitoringSamplerCell* c, double sample) { cellSample((void*)c, sample); }
void TFE_MonitoringSamplerCellValue(TFE_MonitoringSamplerCell* c, TF_Buffer* out) { cellBytes((void*)c, out); }
