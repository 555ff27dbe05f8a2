// Kernels on resource variables, references and variants.
#include "extending.h"

static void copy(TF_OpKernelContext* ctx, TF_Tensor* from, TF_Tensor* to) {
  (void)ctx;
  memcpy(TF_TensorData(to), TF_TensorData(from), TF_TensorByteSize(from));
  TF_DeleteTensor(from), TF_DeleteTensor(to);
}

static void add_times(TF_OpKernelContext* ctx, TF_Tensor* target, TF_Tensor* value, int times) {
  (void)ctx;
  for (int i = 0; i < TF_TensorElementCount(value); i++) floats(target)[i] += times * floats(value)[i];
  TF_DeleteTensor(target), TF_DeleteTensor(value);
}

#define KERNEL(name, ...) \
  static void name(void* state, TF_OpKernelContext* ctx) { OWN_STATUS; (void)state; __VA_ARGS__; }

KERNEL(assign, TF_AssignVariable(ctx, 0, 1, true, copy, status))
KERNEL(assign_ref, TF_AssignRefVariable(ctx, 0, 0, 1, true, true, copy, status))
KERNEL(update, TF_AssignUpdateVariable(ctx, 0, 1, 10, false, copy, add_times, status))

// Moves one from the second variable to the first.
static void transfer(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_VariableInputLockHolder* lock;
  WORKS(TF_MaybeLockVariableInputMutexesInOrder(ctx, true, false, LIST(int, 0, 1), copy, &lock, status));
  for (int i = 0; i < 2; i++) {
    TF_Tensor* t;
    WORKS(TF_GetInputTensorFromVariable(ctx, i, true, false, false, copy, &t, status));
    *floats(t) += i ? -1 : 1;
    TF_DeleteTensor(t);
  }
  TF_ReleaseVariableInputLockHolder(lock);
}

static void twice(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_Tensor* t = NULL;
  TF_GetInputTensorFromVariable(ctx, 0, false, false, false, copy, &t, status);
  if (TF_GetCode(status) != TF_OK) return;
  *floats(t) *= 2;
  TF_DeleteTensor(t);
  CHECK(TF_IsRefInput(ctx, 0, status) == (TF_InputDatatype(ctx, 0) != TF_RESOURCE));
  TF_OpKernelContext_ForwardRefInputToRefOutput(ctx, 0, 0);
}

static void check_handle(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_Buffer* handle = TF_NewBuffer();
  WORKS(TF_GetSerializedResourceHandleProto(ctx, 0, handle, status));
  CHECK(mentions(handle, TASK "CPU:0\x12\x09localhost\x1a\x05" "first"));
  TF_DeleteBuffer(handle);
}

static TFE_Context* ctx;
static TFE_TensorHandle* accounts[2];

static void* transfer_often(void* first) {
  OWN_STATUS;
  for (int i = 0; i < (first ? 300 : 200); i++) {
    TFE_Op* op = TFE_NewOp(ctx, "Transfer", status);
    TFE_OpAddInput(op, accounts[!first], status);
    TFE_OpAddInput(op, accounts[!!first], status);
    WORKS(TFE_Execute(op, NULL, &(int){0}, status));
    TFE_DeleteOp(op);
  }
  return NULL;
}

static void resources(void) {
  DEFINE("Put", assign, "<v: resource", "<value: float");
  DEFINE("Update", update, "<v: resource", "<value: float");
  DEFINE("Twice", twice, "<v: resource");
  DEFINE("Transfer", transfer, "<to: resource", "<from: resource");
  DEFINE("CheckHandle", check_handle, "<v: resource");
  ctx = context_with(1, false);
  TFE_TensorHandle *v = accounts[0] = execute(variable_op(ctx, "first")), *one = handle_of(scalar(1)), *pair = handle_of(ramp(1, 2));
  GIVES(TF_NOT_FOUND, CALL(ctx, "Twice", v));
  WORKS(CALL(ctx, "Put", v, one));
  WORKS(CALL(ctx, "CheckHandle", v));
  GIVES(TF_INVALID_ARGUMENT, CALL(ctx, "Put", v, pair));
  GIVES(TF_INVALID_ARGUMENT, CALL(ctx, "Update", v, pair));
  TFE_TensorHandle* before = read_of(ctx, v);
  WORKS(CALL(ctx, "Update", v, one));
  TFE_TensorHandle* between = read_of(ctx, v);
  WORKS(CALL(ctx, "Twice", v));
  CHECK(value_of(read_of(ctx, v)) == 22 && value_of(between) == 11 && value_of(before) == 1);

  // Two threads take the locks from opposite ends.
  accounts[1] = execute(variable_op(ctx, "second"));
  WORKS(CALL(ctx, "Put", accounts[1], one));
  pthread_t other;
  CHECK(pthread_create(&other, NULL, transfer_often, NULL) == 0);
  transfer_often(v);
  pthread_join(other, NULL);
  CHECK(value_of(read_of(ctx, v)) == 122 && value_of(read_of(ctx, accounts[1])) == -99 && value_of(one) == 1);
  TFE_DeleteContext(ctx);
}

static TF_OperationDescription* holding_floats(TF_OperationDescription* d) {
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", NULL, 0);
  return d;
}

static void perform(TF_Session* session, TF_Output node) {
  WORKS(TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, LIST(const TF_Operation*, node.oper), NULL, status));
}

// A plan that has made a constant of a variable must notice a kernel's write.
static void bound(void) {
  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = holding_floats(TF_NewOperation(g, "VarHandleOp", "v"));
  TF_SetAttrString(d, "shared_name", "v", 1);
  TF_Output v = finish(d), put = NODE(g, "Put", "put", v, literal(g, "three", scalar(3))), doubled = unary(g, "Twice", "twice", v);
  d = DESCRIBE(g, "ReadVariableOp", "read", v);
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_Output minus = unary(g, "Neg", "minus", finish(d));
  TF_Session* session = new_session(g);
  perform(session, put);
  CHECK(take(fetch(session, minus)) == -3);
  perform(session, doubled);
  CHECK(take(fetch(session, minus)) == -6);
  perform(session, put);
  CHECK(take(fetch(session, minus)) == -3);
  end(session, g);
}

static void allocate(TF_OpKernelContext* ctx, TF_Tensor* t, TF_DataType type, const int64_t* dims, int rank, TF_Status* s) {
  (void)ctx;
  TF_Tensor* four = scalar(4);
  TF_TensorBitcastFrom(four, type, t, dims, rank, s);
  TF_DeleteTensor(four);
}

static TF_StringView scratch = {"scratch", 7};
KERNEL(make_temporary, TF_TemporaryVariable(ctx, TF_FLOAT, NULL, 0, &scratch, allocate, status))
KERNEL(end_temporary, TF_DestroyTemporaryVariable(ctx, 0, &scratch, status))

static void references(void) {
  DEFINE("PutRef", assign_ref, "<v: Ref(float)", "<value: float", ">same: Ref(float)");
  DEFINE("TwiceRef", twice, "<v: Ref(float)", ">same: Ref(float)");
  DEFINE("MakeTemporary", make_temporary, ">v: Ref(float)");
  DEFINE("EndTemporary", end_temporary, "<v: Ref(float)", ">value: float");
  TF_Graph* g = TF_NewGraph();
  TF_Output v = finish(holding_floats(TF_NewOperation(g, "VariableV2", "v")));
  TF_Output put = NODE(g, "PutRef", "put", v, literal(g, "three", scalar(3))), doubled = unary(g, "TwiceRef", "twice", v);
  TF_Output misfit = NODE(g, "PutRef", "misfit", v, literal(g, "pair", ramp(0, 2)));
  TF_Output temporary = unary(g, "TwiceRef", "eight", finish(TF_NewOperation(g, "MakeTemporary", "make")));
  temporary = unary(g, "EndTemporary", "end", temporary);
  TF_Session* session = new_session(g);
  CHECK(take(fetch(session, put)) == 3 && take(fetch(session, doubled)) == 6 && take(fetch(session, v)) == 6);
  GIVES(TF_INVALID_ARGUMENT, fetch(session, misfit));
  CHECK(take(fetch(session, temporary)) == 8 && take(fetch(session, temporary)) == 8);
  end(session, g);
}

// These two differ from the built-in arithmetic, to show that they are used.
static void join_digits(TF_OpKernelContext* ctx, TF_Tensor* a, TF_Tensor* b, TF_Tensor* out) {
  (void)ctx;
  *floats(out) = 10 * take(a) + take(b);
  TF_DeleteTensor(out);
}

static void negate(TF_OpKernelContext* ctx, TF_Tensor* in, TF_Tensor* out) {
  (void)ctx;
  *floats(out) = -take(in);
  TF_DeleteTensor(out);
}

KERNEL(add_lists, TF_AddNVariant(ctx, join_digits, status))
KERNEL(zero_list, TF_ZerosLikeVariant(ctx, negate, status))

static float second_item(TFE_TensorHandle* list, TFE_TensorHandle* shape) {
  CHECK(list);
  TFE_Op* op = PREPARE(ctx, "TensorListGetItem", list, handle_of(integer(1)), shape);
  TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  return value_of(execute(op));
}

static void variants(void) {
  DEFINE("AddLists", add_lists, "<a: variant", "<b: variant", ">sum: variant");
  DEFINE("ZeroList", zero_list, "<list: variant", ">zeros: variant");
  ctx = context_with(1, false);
  TFE_TensorHandle* shape = handle_of(integer(-1));
  TFE_TensorHandle *a = CALL(ctx, "TensorListFromTensor", handle_of(ramp(1, 2)), shape),
                   *b = CALL(ctx, "TensorListFromTensor", handle_of(ramp(4, 2)), shape),
                   *longer = CALL(ctx, "TensorListFromTensor", handle_of(ramp(4, 3)), shape);
  CHECK(second_item(CALL(ctx, "AddLists", a, b), shape) == 25 && second_item(CALL(ctx, "ZeroList", b), shape) == -5);
  GIVES(TF_INVALID_ARGUMENT, CALL(ctx, "AddLists", a, longer));
  TFE_DeleteContext(ctx);
}

int main(void) {
  status = TF_NewStatus();
  resources();
  bound();
  references();
  variants();
}
