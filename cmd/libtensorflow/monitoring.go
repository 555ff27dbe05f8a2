package main

// #include "internal.h"
import "C"

import (
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/monitoring"
)

// monitoring.c spells the functions for each kind of metric and count of labels in terms of these.

// cell holds a value of any kind. A boolean is a number.
type cell struct {
	number    atomic.Int64
	text      atomic.Pointer[string]
	histogram *monitoring.Histogram
}

var (
	metricNames monitoring.Registry
	metrics     table[*C.rn_metric, monitoring.Metric[*C.rn_cell]]
	cells       table[*C.rn_cell, cell]
	buckets     table[*C.TFE_MonitoringBuckets, monitoring.Buckets]
)

//export newMetric
func newMetric(name, description *C.const_char, labels *C.const_string, count C.int, sampled C.bool, bounds *C.TFE_MonitoringBuckets, s *C.TF_Status) *C.rn_metric {
	defer guard(s)
	newCell := func() *C.rn_cell { return cells.add(new(cell)) }
	if sampled {
		bounds := *buckets.get(bounds)
		newCell = func() *C.rn_cell { return cells.add(&cell{histogram: monitoring.NewHistogram(bounds)}) }
	}
	return metrics.add(must(monitoring.New(&metricNames, goString(name), goString(description), goStrings(labels, count), newCell)))
}

//export deleteMetric
func deleteMetric(p *C.rn_metric) {
	defer guard(nil)
	if metric := metrics.remove(p); metric != nil {
		for _, c := range metric.Close() {
			cells.remove(c)
		}
	}
}

//export metricCell
func metricCell(metric *C.rn_metric, values *C.const_string, count C.int) *C.rn_cell {
	defer guard(nil)
	return must(metrics.get(metric).Cell(goStrings(values, count)...))
}

//export cellAdd
func cellAdd(c *C.rn_cell, step C.int64_t) {
	defer guard(nil)
	cells.get(c).number.Add(int64(step))
}

//export cellSet
func cellSet(c *C.rn_cell, value C.int64_t) {
	defer guard(nil)
	cells.get(c).number.Store(int64(value))
}

//export cellNumber
func cellNumber(c *C.rn_cell) C.int64_t {
	defer guard(nil)
	return C.int64_t(cells.get(c).number.Load())
}

//export cellSetText
func cellSetText(c *C.rn_cell, text *C.const_char) {
	defer guard(nil)
	cells.get(c).text.Store(new(goString(text)))
}

//export cellSample
func cellSample(c *C.rn_cell, sample C.double) {
	defer guard(nil)
	cells.get(c).histogram.Add(float64(sample))
}

// cellBytes fills a buffer with a cell's histogram or text.
//
//export cellBytes
func cellBytes(p *C.rn_cell, out *C.TF_Buffer) {
	defer guard(nil)
	var value []byte
	if c := cells.get(p); c.histogram != nil {
		value = encode(c.histogram.Proto())
	} else if text := c.text.Load(); text != nil {
		value = []byte(*text)
	}
	if out != nil {
		*out = C.TF_Buffer{} // callers read into one buffer again and again
	}
	fill(out, value)
}

//export TFE_MonitoringNewExponentialBuckets
func TFE_MonitoringNewExponentialBuckets(scale, growth C.double, count C.int) *C.TFE_MonitoringBuckets {
	defer guard(nil)
	return buckets.add(new(must(monitoring.ExponentialBuckets(float64(scale), float64(growth), int(count)))))
}

//export TFE_MonitoringDeleteBuckets
func TFE_MonitoringDeleteBuckets(b *C.TFE_MonitoringBuckets) {
	defer guard(nil)
	buckets.remove(b)
}
