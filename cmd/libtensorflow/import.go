package main

// #include "internal.h"
import "C"

import (
	"cmp"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
)

type importOptions struct {
	construct.ImportOptions
	err error // the first mistake, which importing reports
}

// importResults holds arrays in C memory.
type importResults struct {
	outputs        []C.TF_Output
	operations     []*C.TF_Operation
	missingNames   []*C.char
	missingIndexes []C.int
	strings        cStrings
}

var (
	importOptionSets table[*C.TF_ImportGraphDefOptions, importOptions]
	importResultSets table[*C.TF_ImportGraphDefResults, importResults]
)

func setImportOption(p *C.TF_ImportGraphDefOptions, change func(*construct.ImportOptions)) {
	defer guard(nil)
	o := importOptionSets.get(p)
	o.err = cmp.Or(o.err, attempt(func() { change(&o.ImportOptions) }))
}

func endpoint(node *C.char, index C.int) construct.Endpoint {
	return construct.Endpoint{Node: goString(node), Index: int(index)}
}

//export TF_NewImportGraphDefOptions
func TF_NewImportGraphDefOptions() *C.TF_ImportGraphDefOptions {
	defer guard(nil)
	return importOptionSets.add(&importOptions{ImportOptions: construct.ImportOptions{InputMap: map[construct.Endpoint]construct.Output{}}})
}

//export TF_DeleteImportGraphDefOptions
func TF_DeleteImportGraphDefOptions(p *C.TF_ImportGraphDefOptions) {
	defer guard(nil)
	importOptionSets.remove(p)
}

//export TF_ImportGraphDefOptionsSetPrefix
func TF_ImportGraphDefOptionsSetPrefix(p *C.TF_ImportGraphDefOptions, prefix *C.const_char) {
	setImportOption(p, func(o *construct.ImportOptions) { o.Prefix = goString(prefix) })
}

//export TF_ImportGraphDefOptionsSetDefaultDevice
func TF_ImportGraphDefOptionsSetDefaultDevice(p *C.TF_ImportGraphDefOptions, device *C.const_char) {
	setImportOption(p, func(o *construct.ImportOptions) { o.Device = goString(device) })
}

//export TF_ImportGraphDefOptionsSetUniquifyNames
func TF_ImportGraphDefOptionsSetUniquifyNames(p *C.TF_ImportGraphDefOptions, on C.uchar) {
	setImportOption(p, func(o *construct.ImportOptions) { o.UniquifyNames = on != 0 })
}

//export TF_ImportGraphDefOptionsSetUniquifyPrefix
func TF_ImportGraphDefOptionsSetUniquifyPrefix(p *C.TF_ImportGraphDefOptions, on C.uchar) {
	setImportOption(p, func(o *construct.ImportOptions) { o.UniquifyPrefix = on != 0 })
}

//export TF_ImportGraphDefOptionsSetValidateColocationConstraints
func TF_ImportGraphDefOptionsSetValidateColocationConstraints(p *C.TF_ImportGraphDefOptions, on C.uchar) {
	setImportOption(p, func(o *construct.ImportOptions) { o.IgnoreColocation = on == 0 })
}

//export TF_ImportGraphDefOptionsAddInputMapping
func TF_ImportGraphDefOptionsAddInputMapping(p *C.TF_ImportGraphDefOptions, node *C.const_char, index C.int, to C.TF_Output) {
	setImportOption(p, func(o *construct.ImportOptions) { o.InputMap[endpoint(node, index)] = outputOf(to) })
}

//export TF_ImportGraphDefOptionsAddControlDependency
func TF_ImportGraphDefOptionsAddControlDependency(p *C.TF_ImportGraphDefOptions, op *C.TF_Operation) {
	setImportOption(p, func(o *construct.ImportOptions) { o.Controls = append(o.Controls, nodeOf(op)) })
}

//export TF_ImportGraphDefOptionsAddReturnOutput
func TF_ImportGraphDefOptionsAddReturnOutput(p *C.TF_ImportGraphDefOptions, node *C.const_char, index C.int) {
	setImportOption(p, func(o *construct.ImportOptions) { o.ReturnOutputs = append(o.ReturnOutputs, endpoint(node, index)) })
}

//export TF_ImportGraphDefOptionsAddReturnOperation
func TF_ImportGraphDefOptionsAddReturnOperation(p *C.TF_ImportGraphDefOptions, node *C.const_char) {
	setImportOption(p, func(o *construct.ImportOptions) { o.ReturnNodes = append(o.ReturnNodes, goString(node)) })
}

//export TF_ImportGraphDefOptionsRemapControlDependency
func TF_ImportGraphDefOptionsRemapControlDependency(p *C.TF_ImportGraphDefOptions, node *C.const_char, to *C.TF_Operation) {
	TF_ImportGraphDefOptionsAddInputMapping(p, node, construct.ControlIndex, C.TF_Output{oper: to, index: construct.ControlIndex})
}

//export TF_ImportGraphDefOptionsNumReturnOutputs
func TF_ImportGraphDefOptionsNumReturnOutputs(p *C.const_TF_ImportGraphDefOptions) C.int {
	defer guard(nil)
	return C.int(len(importOptionSets.get(p).ReturnOutputs))
}

//export TF_ImportGraphDefOptionsNumReturnOperations
func TF_ImportGraphDefOptionsNumReturnOperations(p *C.const_TF_ImportGraphDefOptions) C.int {
	defer guard(nil)
	return C.int(len(importOptionSets.get(p).ReturnNodes))
}

func (g *graph) importDef(def *C.TF_Buffer, p *C.TF_ImportGraphDefOptions) construct.Imported {
	options := importOptionSets.get(p)
	check(options.err)
	return must(g.Import(parse[pb.GraphDef](contents(def)), options.ImportOptions))
}

//export TF_GraphImportGraphDef
func TF_GraphImportGraphDef(g *C.TF_Graph, def *C.const_TF_Buffer, options *C.const_TF_ImportGraphDefOptions, s *C.TF_Status) {
	defer guard(s)
	graphs.get(g).importDef(def, options)
}

//export TF_GraphImportGraphDefWithReturnOutputs
func TF_GraphImportGraphDefWithReturnOutputs(p *C.TF_Graph, def *C.const_TF_Buffer, options *C.const_TF_ImportGraphDefOptions,
	out *C.TF_Output, count C.int, s *C.TF_Status) {
	defer guard(s)
	if wanted := len(importOptionSets.get(options).ReturnOutputs); len(items(out, count)) != wanted {
		failf("the options ask for %d outputs, not %d", wanted, int(count))
	}
	g := graphs.get(p)
	writeSome(out, count, g.importDef(def, options).Outputs, g.output)
}

//export TF_GraphImportGraphDefWithResults
func TF_GraphImportGraphDefWithResults(p *C.TF_Graph, def *C.const_TF_Buffer, options *C.const_TF_ImportGraphDefOptions,
	s *C.TF_Status) *C.TF_ImportGraphDefResults {
	defer guard(s)
	g, r := graphs.get(p), new(importResults)
	imported := g.importDef(def, options)
	r.outputs, r.operations = cCopy(imported.Outputs, g.output), cCopy(imported.Nodes, g.operation)
	r.missingNames = cCopy(imported.MissingInputs, func(e construct.Endpoint) *C.char { return r.strings.get(e.Node) })
	r.missingIndexes = cCopy(imported.MissingInputs, func(e construct.Endpoint) C.int { return C.int(e.Index) })
	return importResultSets.add(r)
}

// lend gives the caller the address and length of an array in C memory.
func lend[T any](array []T, first **T, count *C.int) {
	*place(first), *place(count) = unsafe.SliceData(array), C.int(len(array))
}

//export TF_ImportGraphDefResultsReturnOutputs
func TF_ImportGraphDefResultsReturnOutputs(r *C.TF_ImportGraphDefResults, count *C.int, out **C.TF_Output) {
	defer guard(nil)
	lend(importResultSets.get(r).outputs, out, count)
}

//export TF_ImportGraphDefResultsReturnOperations
func TF_ImportGraphDefResultsReturnOperations(r *C.TF_ImportGraphDefResults, count *C.int, out ***C.TF_Operation) {
	defer guard(nil)
	lend(importResultSets.get(r).operations, out, count)
}

//export TF_ImportGraphDefResultsMissingUnusedInputMappings
func TF_ImportGraphDefResultsMissingUnusedInputMappings(r *C.TF_ImportGraphDefResults, count *C.int, names ***C.const_char, indexes **C.int) {
	defer guard(nil)
	lend(importResultSets.get(r).missingNames, names, count)
	lend(importResultSets.get(r).missingIndexes, indexes, count)
}

//export TF_DeleteImportGraphDefResults
func TF_DeleteImportGraphDefResults(p *C.TF_ImportGraphDefResults) {
	defer guard(nil)
	if r := importResultSets.remove(p); r != nil {
		freeArray(r.outputs)
		freeArray(r.operations)
		freeArray(r.missingNames)
		freeArray(r.missingIndexes)
		r.strings.free()
	}
}
