// A checkpoint and a SavedModel on a file system plugin. Its arguments are the plugin, a folder there, and a model there.
#include "../extending/extending.h"

static const char* folder;

static TFE_TensorHandle* texts(int rank, const char* text) {
  TF_Tensor* t = TF_AllocateTensor(TF_STRING, (int64_t[]){1}, rank, sizeof(TF_TString));
  TF_TString_Init(TF_TensorData(t));
  TF_TString_Copy(TF_TensorData(t), text, strlen(text));
  return handle_of(t);
}

static const char* in_folder(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  CHECK(argc == 4);
  folder = argv[2];
  WORKS(TF_RegisterFilesystemPlugin(argv[1], status));
  TFE_Context* ctx = context_with(1, false);
  TFE_TensorHandle *names = texts(1, "w"), *slices = texts(1, "");
  for (int round = 1; round <= 2; round++) {
    TFE_Op* op = PREPARE(ctx, "SaveV2", texts(0, in_folder("parts/0")), names, slices);
    WORKS(TFE_OpAddInputList(op, LIST(TFE_TensorHandle*, handle_of(ramp(round, 100000))), status));
    WORKS(execute(op));
    TFE_TensorHandle* parts = texts(1, in_folder("parts/0"));
    WORKS(CALL(ctx, "MergeV2Checkpoints", parts, texts(0, in_folder("saved"))));
    op = PREPARE(ctx, "RestoreV2", texts(0, in_folder("saved")), names, slices);
    TFE_OpSetAttrTypeList(op, "dtypes", LIST(TF_DataType, TF_FLOAT));
    CHECK(value_of(execute(op)) == round);
  }
  TFE_DeleteContext(ctx);

  TF_CheckpointReader* reader;
  WORKS(reader = TF_NewCheckpointReader(in_folder("saved"), status));
  CHECK(take(TF_CheckpointReaderGetTensor(reader, "w", status)) == 2);
  TF_DeleteCheckpointReader(reader);

  TF_Graph* g = TF_NewGraph();
  TF_Session* session;
  WORKS(session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[3], LIST(const char*, "serve"), g, NULL, status));
  TF_Tensor* features = ramp(1, 3);
  TF_SetShape(features, DIMS(1, 3));
  TF_Output x = {TF_GraphOperationByName(g, "serving_default_features"), 0},
            y = {TF_GraphOperationByName(g, "StatefulPartitionedCall_2"), 1};
  CHECK(x.oper && y.oper && take(run(session, x, features, y)) == 14.5);
  end(session, g);
}
