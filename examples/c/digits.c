// Reads a handwritten digit with a SavedModel, through TensorFlow's C API.
//
//   make lib
//   cc examples/c/digits.c -Iinclude -Lbuild/lib -ltensorflow -o build/digits
//   LD_LIBRARY_PATH=build/lib build/digits testdata/digits
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

enum { SIDE = 28, SCALE = 2, DIGITS = 10 };

static const char picture[SIDE / SCALE][SIDE / SCALE + 1] = {
    "              ",
    "              ",
    "              ",
    "   ########   ",
    "         ##   ",
    "         #    ",
    "        ##    ",
    "        #     ",
    "       ##     ",
    "       #      ",
    "      ##      ",
    "      #       ",
    "     ##       ",
    "              ",
};

static void check(const TF_Status* status) {
  if (TF_GetCode(status) != TF_OK) {
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL_DIR\n", argv[0]);
    return 2;
  }
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  TF_DeleteSessionOptions(options);
  check(status);

  const int64_t dims[] = {1, SIDE, SIDE, 1};
  TF_Tensor* image = TF_AllocateTensor(TF_FLOAT, dims, 4, SIDE * SIDE * sizeof(float));
  float* pixels = TF_TensorData(image);
  for (int i = 0; i < SIDE * SIDE; i++) pixels[i] = picture[i / SIDE / SCALE][i % SIDE / SCALE] == '#';

  // The model's signature gives these names.
  TF_Output feed = {TF_GraphOperationByName(graph, "serving_default_image"), 0};
  TF_Output fetch = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  TF_Tensor* result;
  TF_SessionRun(session, NULL, &feed, &image, 1, &fetch, &result, 1, NULL, 0, NULL, status);
  check(status);

  const float* scores = TF_TensorData(result);
  int best = 0;
  for (int digit = 1; digit < DIGITS; digit++) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("That is a %d.\n", best);

  TF_DeleteTensor(result);
  TF_DeleteTensor(image);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
