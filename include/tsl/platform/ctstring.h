// Another path at which programs include TF_TString.
#include "tensorflow/core/platform/ctstring.h"
