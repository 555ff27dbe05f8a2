#include "check.h"
#include "tensorflow/c/monitoring.h"

int main(void) {
  status = TF_NewStatus();
  TFE_MonitoringCounter2* counter = TFE_MonitoringNewCounter2("calls", status, "", "a", "b");
  for (int i = 0; i < 3; i++) TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringGetCellCounter2(counter, "x", "y"), 2);
  CHECK(TFE_MonitoringCounterCellValue(TFE_MonitoringGetCellCounter2(counter, "x", "y")) == 6);
  CHECK(TFE_MonitoringCounterCellValue(TFE_MonitoringGetCellCounter2(counter, "y", "x")) == 0);
  GIVES(TF_ALREADY_EXISTS, TFE_MonitoringNewCounter0("calls", status, ""));
  TFE_MonitoringDeleteCounter2(counter);

  TFE_MonitoringBoolGauge0* flag;
  WORKS(flag = TFE_MonitoringNewBoolGauge0("calls", status, ""));
  TFE_MonitoringBoolGaugeCellSet(TFE_MonitoringGetCellBoolGauge0(flag), true);
  CHECK(TFE_MonitoringBoolGaugeCellValue(TFE_MonitoringGetCellBoolGauge0(flag)));
  TFE_MonitoringDeleteBoolGauge0(flag);

  TFE_MonitoringStringGauge1* gauge = TFE_MonitoringNewStringGauge1("mood", status, "", "who");
  TFE_MonitoringStringGaugeCellSet(TFE_MonitoringGetCellStringGauge1(gauge, "me"), "fine");
  TF_Buffer *text = TF_NewBuffer(), *histogram = TF_NewBuffer();
  TFE_MonitoringStringGaugeCellValue(TFE_MonitoringGetCellStringGauge1(gauge, "me"), text);
  CHECK(text->length == 4 && mentions(text, "fine"));
  TFE_MonitoringDeleteStringGauge1(gauge);

  TFE_MonitoringBuckets* buckets = TFE_MonitoringNewExponentialBuckets(1, 2, 3);
  TFE_MonitoringSampler0* sampler = TFE_MonitoringNewSampler0("sizes", buckets, status, "");
  TFE_MonitoringDeleteBuckets(buckets);
  TFE_MonitoringSamplerCellAdd(TFE_MonitoringGetCellSampler0(sampler), 3);
  TFE_MonitoringSamplerCellValue(TFE_MonitoringGetCellSampler0(sampler), histogram);
  double least;  // The first field, after its tag.
  memcpy(&least, (const char*)histogram->data + 1, sizeof least);
  CHECK(least == 3 && histogram->length == 5 * 9 + 2 * (2 + 4 * 8));
  TFE_MonitoringDeleteSampler0(sampler);
  TF_DeleteBuffer(text);
  TF_DeleteBuffer(histogram);
}
