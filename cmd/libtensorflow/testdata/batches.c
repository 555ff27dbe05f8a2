// One session is fed tensors of one size after another.
#include "check.h"

int main(void) {
  status = TF_NewStatus();
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT);
  TF_OperationDescription* d = TF_NewOperation(g, "Pack", "twice");
  TF_AddInputList(d, (TF_Output[]){x, x}, 2);
  TF_Output twice = finish(d);
  TF_Session* session = new_session(g);
  for (int trip = 0; trip < 100; trip++) {
    int64_t size = 1 + trip * 5 % 7;
    TF_Tensor *input = TF_AllocateTensor(TF_FLOAT, &size, 1, size * sizeof(float)), *output;
    for (int i = 0; i < size; i++) ((float*)TF_TensorData(input))[i] = trip + i;
    WORKS(output = run(session, x, input, twice));
    CHECK(TF_Dim(output, 0) == 2 && TF_Dim(output, 1) == size);
    for (int i = 0; i < 2 * size; i++) CHECK(((float*)TF_TensorData(output))[i] == trip + i % size);
    TF_DeleteTensor(output);
  }
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}
