// Signatures and shape functions.
#include "extending.h"

static int64_t size_at(TF_ShapeInferenceContext* ctx, TF_ShapeHandle* shape, int64_t i) {
  TF_DimensionHandle* dim = TF_NewDimensionHandle();
  TF_ShapeInferenceContextDim(ctx, shape, i, dim);
  int64_t size = TF_DimensionHandleValue(dim);
  CHECK(TF_DimensionHandleValueKnown(dim) == (size >= 0));
  TF_DeleteDimensionHandle(dim);
  return size;
}

// The inputs are of shape [2,?,5] and of an unknown one.
static void infer(TF_ShapeInferenceContext* ctx, TF_Status* status) {
  TF_ShapeHandle *x = TF_NewShapeHandle(), *any = TF_NewShapeHandle(), *out = TF_NewShapeHandle();
  CHECK(TF_ShapeInferenceContextNumInputs(ctx) == 2);
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextGetInput(ctx, 2, x, status));
  WORKS(TF_ShapeInferenceContextGetInput(ctx, 0, x, status));
  WORKS(TF_ShapeInferenceContextGetInput(ctx, 1, any, status));
  CHECK(TF_ShapeInferenceContextRank(ctx, x) == 3 && TF_ShapeInferenceContextRankKnown(ctx, x));
  CHECK(TF_ShapeInferenceContextRank(ctx, any) == -1 && !TF_ShapeInferenceContextRankKnown(ctx, any));
  CHECK(size_at(ctx, x, 0) == 2 && size_at(ctx, x, 1) == -1 && size_at(ctx, x, -1) == 5);
  OURS CHECK(size_at(ctx, x, 3) == -1 && size_at(ctx, x, -4) == -1 && size_at(ctx, any, 0) == -1);

  TF_DataType type;
  GIVES(TF_NOT_FOUND, TF_ShapeInferenceContext_GetAttrType(ctx, "absent", &type, status));
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContext_GetAttrType(ctx, "n", &type, status));
  WORKS(TF_ShapeInferenceContext_GetAttrType(ctx, "T", &type, status));
  CHECK(type == TF_FLOAT);

  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextWithRank(ctx, x, 2, out, status));
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextWithRankAtLeast(ctx, x, 4, out, status));
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextWithRankAtMost(ctx, x, 2, out, status));
  WORKS(TF_ShapeInferenceContextWithRankAtLeast(ctx, any, 1, out, status));
  CHECK(!TF_ShapeInferenceContextRankKnown(ctx, out));
  WORKS(TF_ShapeInferenceContextWithRankAtMost(ctx, x, 3, out, status));
  CHECK(size_at(ctx, out, 2) == 5);
  WORKS(TF_ShapeInferenceContextWithRank(ctx, any, 2, out, status));
  CHECK(TF_ShapeInferenceContextRank(ctx, out) == 2 && size_at(ctx, out, 0) == -1);

  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextSubshape(ctx, x, 2, 1, out, status));
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextSubshape(ctx, x, -4, 1, out, status));
  WORKS(TF_ShapeInferenceContextSubshape(ctx, x, 0, -1, out, status));
  CHECK(TF_ShapeInferenceContextRank(ctx, out) == 2);
  WORKS(TF_ShapeInferenceContextConcatenateShapes(ctx, x, any, out, status));
  CHECK(!TF_ShapeInferenceContextRankKnown(ctx, out));

  TF_ShapeHandle *seven = TF_ShapeInferenceContextVectorFromSize(ctx, 7), *none = TF_ShapeInferenceContextScalar(ctx);
  WORKS(TF_ShapeInferenceContextSubshape(ctx, x, -2, 99, out, status));
  WORKS(TF_ShapeInferenceContextConcatenateShapes(ctx, out, seven, out, status));
  GIVES(TF_INVALID_ARGUMENT, TF_ShapeInferenceContextSetOutput(ctx, 2, out, status));
  WORKS(TF_ShapeInferenceContextSetOutput(ctx, 0, out, status));
  WORKS(TF_ShapeInferenceContextSetOutput(ctx, 1, none, status));
  TF_ShapeHandle* all[] = {x, any, out, seven, none};
  for (int i = 0; i < COUNT(all); i++) TF_DeleteShapeHandle(all[i]);
}

int main(void) {
  status = TF_NewStatus();
  TF_OpDefinitionBuilder* b =
      signature("Shaped", infer, LIST(const char*, "<x: T", "<any: T", ">y: T", ">count: int32", "T: type", "n: int = 1"));
  TF_OpDefinitionBuilderSetIsCommutative(b, true);
  TF_OpDefinitionBuilderSetIsAggregate(b, true);
  TF_OpDefinitionBuilderDeprecated(b, 1 << 20, "Prefer another op");
  define_stateful(b);
  TF_DeleteOpDefinitionBuilder(TF_NewOpDefinitionBuilder("NeverRegistered"));

  // The end of the OpDef: the explanation, and then the four flags.
  TF_Buffer* all = TF_GetAllOpList();
  CHECK(mentions(all, "Prefer another op\x80\x01\x01\x88\x01\x01\x90\x01\x01\x98\x01\x01") && !mentions(all, "NeverRegistered"));
  TF_DeleteBuffer(all);

  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = TF_NewOperation(g, "Placeholder", "x");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", DIMS(2, -1, 5));
  TF_Output x = finish(d), any = placeholder(g, "any", TF_FLOAT), y = NODE(g, "Shaped", "y", x, any);
  int64_t dims[3];
  WORKS(TF_GraphGetTensorShape(g, y, dims, 3, status));
  CHECK(dims[0] == -1 && dims[1] == 5 && dims[2] == 7);
  CHECK(TF_GraphGetTensorNumDims(g, (TF_Output){y.oper, 1}, status) == 0);

  // This is also the name of one of the Python package's test ops.
  b = TF_NewOpDefinitionBuilder("Simple");
  TF_OpDefinitionBuilderAddOutput(b, "no_shape_function: float");
  WORKS(TF_RegisterOpDefinition(b, status));
  GIVES(TF_INVALID_ARGUMENT, TF_FinishOperation(TF_NewOperation(g, "Simple", "simple"), status));
  TF_SetStatus(status, TF_OK, "");
  TF_DeleteGraph(g);

  TFE_Context* ctx = context_with(1, false);
  TFE_Op* op = prepare(ctx, "Shaped", NULL, 0);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TF_ShapeAndTypeList *in = TF_NewShapeAndTypeList(2), *out;
  TF_ShapeAndTypeListSetShape(in, 0, DIMS(2, -1, 5));
  TF_ShapeAndTypeListSetUnknownShape(in, 1);
  WORKS(TFE_InferShapes(op, in, NULL, NULL, NULL, &out, NULL, status));
  CHECK(out->num_items == 2 && out->items[0].num_dims == 3 && out->items[0].dims[2] == 7);

  OURS {
    GIVES(TF_ALREADY_EXISTS, TF_RegisterOpDefinition(SIGNATURE("Shaped", ">y: float"), status));
    GIVES(TF_INVALID_ARGUMENT, TF_RegisterOpDefinition(SIGNATURE("Misspelt", ">y: flaot"), status));
    CHECK(strstr(TF_Message(status), "flaot"));
  }
}
