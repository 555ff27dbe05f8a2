// A plugin with an op, named by OP, that gives its input back. Each macro that it tests adds a feature or a fault.
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

#ifndef INPUT
#define INPUT "x: float"
#endif

static void compute(void* state, TF_OpKernelContext* ctx) {
  TF_Tensor* x;
  TF_GetInput(ctx, 0, &x, NULL);
  TF_SetOutput(ctx, 0, x, NULL);
  TF_DeleteTensor(x);
}

#ifdef NEEDS
extern void needed(void) __asm__(NEEDS);
void use(void) { needed(); }
#endif

#ifdef ACCELERATOR
void SE_InitPlugin(void) {}
#endif

#ifndef ENTRY
__attribute__((constructor)) static void start(void) {
#else
void TF_InitKernel(void) {
#endif
#ifdef LOADS
  TF_DeleteLibraryHandle(TF_LoadLibrary(LOADS, NULL));
#endif
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(OP);
  TF_OpDefinitionBuilderAddInput(op, INPUT);
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_RegisterOpDefinition(op, NULL);
  TF_RegisterKernelBuilder(OP, TF_NewKernelBuilder(OP, "CPU", NULL, compute, NULL), NULL);
}
