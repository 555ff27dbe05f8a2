// What a kernel can read while it is constructed, and how one is chosen.
#include "extending.h"

static int alive;

static bool has_size(TF_OpKernelConstruction* c, const char* name, int32_t length, int32_t total) {
  int32_t got[2];
  WORKS(TF_OpKernelConstruction_GetAttrSize(c, name, &got[0], &got[1], status));
  return got[0] == length && got[1] == total;
}

static void read_scalars(TF_OpKernelConstruction* c) {
  int32_t small;
  int64_t large, dims[2];
  float real;
  TF_Bool flag;
  TF_DataType type;
  TF_Tensor* t;
  char text[] = "....";
  WORKS(TF_OpKernelConstruction_GetAttrInt32(c, "i", &small, status));
  WORKS(TF_OpKernelConstruction_GetAttrInt64(c, "big", &large, status));
  WORKS(TF_OpKernelConstruction_GetAttrFloat(c, "f", &real, status));
  WORKS(TF_OpKernelConstruction_GetAttrBool(c, "b", &flag, status));
  WORKS(TF_OpKernelConstruction_GetAttrType(c, "t", &type, status));
  WORKS(TF_OpKernelConstruction_GetAttrString(c, "s", text, 3, status));
  WORKS(TF_OpKernelConstruction_GetAttrTensor(c, "value", &t, status));
  WORKS(TF_OpKernelConstruction_GetAttrTensorShape(c, "dims", dims, 2, status));
  CHECK(small == -3 && large == 5000000000 && real == 0.5f && flag && type == TF_INT8);
  CHECK(strcmp(text, "hel.") == 0 && take(t) == 8 && dims[0] == 2 && dims[1] == 3);
  CHECK(has_size(c, "i", -1, -1) && has_size(c, "s", -1, 5) && has_size(c, "dims", -1, 2) && has_size(c, "vague", -1, -1));

  TF_Buffer* function;
  WORKS(function = TF_OpKernelConstruction_GetAttrFunction(c, "fn", status));
  CHECK(mentions(function, "Relu"));
  TF_DeleteBuffer(function);

  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrInt32(c, "big", &small, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrFloat(c, "i", &real, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrTensorShape(c, "dims", dims, 1, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrTensorShape(c, "vague", dims, 2, status));
  GIVES(TF_NOT_FOUND, TF_OpKernelConstruction_GetAttrFloat(c, "absent", &real, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrSize(c, "absent", &small, &small, status));
  CHECK(TF_OpKernelConstruction_HasAttr(c, "i", status) && !TF_OpKernelConstruction_HasAttr(c, "absent", status));
}

static void read_lists(TF_OpKernelConstruction* c) {
  int32_t small[3] = {0};
  int64_t large[3];
  float reals[2];
  TF_Bool flags[2];
  TF_DataType types[2];
  TF_Tensor* tensors[2];
  char *texts[2], storage[5];
  size_t sizes[2];
  WORKS(TF_OpKernelConstruction_GetAttrInt32List(c, "is", small, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrInt64List(c, "is", large, 3, status));
  WORKS(TF_OpKernelConstruction_GetAttrFloatList(c, "fs", reals, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrFloatList(c, "none", reals, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrBoolList(c, "bs", flags, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrTypeList(c, "ts", types, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrTensorList(c, "values", tensors, 2, status));
  WORKS(TF_OpKernelConstruction_GetAttrStringList(c, "ss", texts, sizes, 2, storage, 5, status));
  CHECK(small[1] == 2 && small[2] == 0 && large[2] == 3 && reals[1] == 2.5f && !flags[0] && flags[1] && types[1] == TF_BOOL);
  CHECK(take(tensors[0]) == 8 && take(tensors[1]) == 8 && is_text((TF_StringView){texts[1], sizes[1]}, "cde"));
  CHECK(has_size(c, "is", 3, -1) && has_size(c, "ss", 2, 5) && has_size(c, "none", 0, -1));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrStringList(c, "ss", texts, sizes, 2, storage, 4, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrFloatList(c, "is", reals, 2, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OpKernelConstruction_GetAttrInt32List(c, "i", small, 2, status));
}

static void* create(TF_OpKernelConstruction* c) {
  read_scalars(c);
  read_lists(c);
  TF_Buffer* def;
  WORKS(def = TF_OpKernelConstruction_GetNodeDef(c, status));
  CHECK(is_text(TF_OpKernelConstruction_GetName(c), "reader") && mentions(def, "Attributed") && mentions(def, "source"));
  TF_DeleteBuffer(def);
  alive++;
  return &alive;
}

static void destroy(void* state) { --*(int*)state; }

static void give_alive(void* state, TF_OpKernelContext* ctx) { give(ctx, 0, scalar(*(int*)state)); }

static void attributes(void) {
  define_stateful(SIGNATURE("Attributed", "<x: float", ">y: float", "i: int = -3", "big: int = 5000000000", "f: float = 0.5",
      "b: bool = true", "t: type = DT_INT8", "s: string = 'hello'", "value: tensor", "fn: func",
      "dims: shape = { dim { size: 2 } dim { size: 3 } }", "vague: shape = { unknown_rank: true }",
      "is: list(int) = [1, 2, 3]", "fs: list(float) = [1.5, 2.5]", "none: list(float) = []", "bs: list(bool) = [false, true]",
      "ts: list(type) = [DT_HALF, DT_BOOL]", "ss: list(string) = ['ab', 'cde']", "values: list(tensor)"));
  add_kernel(TF_NewKernelBuilder("Attributed", "CPU", create, give_alive, destroy));
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "source", TF_FLOAT);
  TF_OperationDescription* d = DESCRIBE(g, "Attributed", "reader", x);
  TF_Tensor* eight = scalar(8);
  WORKS(TF_SetAttrTensor(d, "value", eight, status));
  WORKS(TF_SetAttrTensorList(d, "values", LIST(TF_Tensor*, eight, eight), status));
  TF_SetAttrFuncName(d, "fn", "Relu", 4);
  TF_Output y = finish(d), minus = unary(g, "Neg", "minus", y);

  // A node has one state in each session, whatever is fetched.
  TF_Session *first = new_session(g), *second = new_session(g);
  CHECK(take(run(first, x, eight, y)) == 1 && take(run(first, x, scalar(0), minus)) == -1);
  CHECK(take(run(second, x, scalar(0), y)) == 2);
  WORKS(TF_DeleteSession(first, status));
  CHECK(alive == 1);
  end(second, g);
  CHECK(alive == 0);
}

static void* count_one(TF_OpKernelConstruction* c) { return (void)c, alive++, &alive; }

static void state_on_each_device(void) {
  define_stateful(SIGNATURE("Counted", ">alive: float"));
  add_kernel(TF_NewKernelBuilder("Counted", "CPU", count_one, give_alive, destroy));
  TFE_Context* ctx = context_with(2, false);
  for (int i = 0; i < 4; i++) {
    CHECK(value_of(execute(on(i < 2 ? TASK "CPU:0" : TASK "CPU:1", prepare(ctx, "Counted", NULL, 0)))) == 1 + i / 2);
  }
  TFE_DeleteContext(ctx);
  CHECK(alive == 0);
}

#define GIVER(n) static void give_##n(void* state, TF_OpKernelContext* ctx) { (void)state, give(ctx, 0, scalar(n)); }
GIVER(1) GIVER(2) GIVER(3) GIVER(4)

static TF_KernelBuilder* typed(const char* op, const char* device, void (*compute)(void*, TF_OpKernelContext*), TF_DataType type) {
  TF_KernelBuilder* b = TF_NewKernelBuilder(op, device, NULL, compute, NULL);
  WORKS(TF_KernelBuilder_TypeConstraint(b, "T", type, status));
  return b;
}

// Returns the result of the kernel that runs, or 0.
static float chosen(const char* op, TF_Tensor* value, const char* label) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_TensorType(value));
  TF_OperationDescription* d = DESCRIBE(g, op, "y", x);
  if (label) TF_SetAttrString(d, "_kernel", label, strlen(label));
  TF_Output y = NODE(g, "Abs", "z", finish(d));
  TF_Session* session = new_session(g);
  TF_Tensor* result = run(session, x, value, y);
  float number = TF_GetCode(status) == TF_INVALID_ARGUMENT ? 0 : take(result);
  end(session, g);
  return number;
}

static void choice(void) {
  define_stateful(SIGNATURE("Chosen", "<x: T", ">y: float", "T: type"));
  TF_KernelBuilder *urgent = typed("Chosen", "CPU", give_2, TF_FLOAT), *labelled = typed("Chosen", "CPU", give_3, TF_FLOAT);
  TF_KernelBuilder_Priority(urgent, 5);
  TF_KernelBuilder_Label(labelled, "special");
  add_kernel(typed("Chosen", "CPU", give_1, TF_FLOAT));
  add_kernel(urgent);
  add_kernel(labelled);
  add_kernel(typed("Chosen", "GPU", give_4, TF_INT32));
  TF_DeleteKernelBuilder(typed("Chosen", "CPU", give_4, TF_INT32));
  CHECK(chosen("Chosen", scalar(0), NULL) == 2 && chosen("Chosen", scalar(0), "special") == 3);
  CHECK(chosen("Chosen", integer(0), NULL) == 0 && chosen("Chosen", scalar(0), "absent") == 0);

  define_stateful(SIGNATURE("Stated", "<x: float", ">y: float"));
  WORKS(TF_RegisterKernelBuilderWithKernelDef("\x0a\x06Stated\x12\x03" "CPU", "kernel",
      TF_NewKernelBuilder("Other", "GPU", NULL, give_4, NULL), status));
  CHECK(chosen("Stated", scalar(0), NULL) == 4);

  // A built-in op's kernel gives way to a label or a priority, even next to an op that it could be fused with.
  labelled = typed("Tanh", "CPU", give_3, TF_FLOAT), urgent = typed("Square", "CPU", give_2, TF_FLOAT);
  TF_KernelBuilder_Label(labelled, "special");
  TF_KernelBuilder_Priority(urgent, 1);
  add_kernel(labelled);
  add_kernel(urgent);
  CHECK(chosen("Tanh", scalar(99), NULL) == 1 && chosen("Tanh", scalar(99), "special") == 3 && chosen("Square", scalar(9), NULL) == 2);
}

int main(void) {
  status = TF_NewStatus();
  attributes();
  state_on_each_device();
  choice();
}
