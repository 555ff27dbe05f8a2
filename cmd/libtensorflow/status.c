#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

struct rn_payload {
  char *key, *value;
  struct rn_payload* next;
};

void* rn_zeros(size_t count, size_t size) {
  void* memory = calloc(count ? count : 1, size);
  if (!memory) abort();
  return memory;
}

char* rn_copy(const char* text) {
  if (!text) text = "";
  return strcpy(rn_zeros(strlen(text) + 1, 1), text);
}

const char* TF_Version(void) { return "2.19.1"; }

TF_Status* TF_NewStatus(void) { return rn_zeros(1, sizeof(TF_Status)); }

void TF_DeleteStatus(TF_Status* s) {
  TF_SetStatus(s, TF_OK, NULL);
  free(s);
}

void TF_SetStatus(TF_Status* s, TF_Code code, const char* message) {
  if (!s) return;
  TF_Status old = *s;  // Freed last, since the new message may be the old one.
  *s = (TF_Status){.code = code, .message = code == TF_OK ? NULL : rn_copy(message)};
  free(old.message);
  while (old.payloads) {
    struct rn_payload* payload = old.payloads;
    old.payloads = payload->next;
    free(payload->key);
    free(payload->value);
    free(payload);
  }
}

void TF_MakeInternalErrorStatus(TF_Status* s, const char* message) { TF_SetStatus(s, TF_INTERNAL, message); }

TF_Code TF_GetCode(const TF_Status* s) { return s ? s->code : TF_INVALID_ARGUMENT; }

const char* TF_Message(const TF_Status* s) { return s && s->message ? s->message : ""; }

void TF_SetPayload(TF_Status* s, const char* key, const char* value) {
  if (!s || s->code == TF_OK || !key) return;
  struct rn_payload** link = &s->payloads;
  while (*link && strcmp((*link)->key, key) != 0) link = &(*link)->next;
  if (!*link) {
    *link = rn_zeros(1, sizeof **link);
    (*link)->key = rn_copy(key);
  }
  char* old = (*link)->value;
  (*link)->value = rn_copy(value);
  free(old);
}

void TF_ForEachPayload(const TF_Status* s, TF_PayloadVisitor visit, void* capture) {
  for (const struct rn_payload* p = s && visit ? s->payloads : NULL; p; p = p->next) visit(p->key, p->value, capture);
}

static TF_Code code_of_errno(int number) {
  switch (number) {
    case 0:
      return TF_OK;
    case E2BIG: case EDESTADDRREQ: case EDOM: case EFAULT: case EILSEQ: case EINVAL: case ENAMETOOLONG:
    case ENOPROTOOPT: case ENOSTR: case ENOTSOCK: case ENOTTY: case EPROTOTYPE: case ESPIPE:
      return TF_INVALID_ARGUMENT;
    case ETIME: case ETIMEDOUT:
      return TF_DEADLINE_EXCEEDED;
    case ENODEV: case ENOENT: case ENXIO: case ESRCH:
      return TF_NOT_FOUND;
    case EADDRNOTAVAIL: case EALREADY: case EEXIST:
      return TF_ALREADY_EXISTS;
    case EACCES: case EPERM: case EROFS:
      return TF_PERMISSION_DENIED;
    case EADDRINUSE: case EBADF: case EBUSY: case ECHILD: case EISCONN: case EISDIR: case ENOTBLK:
    case ENOTCONN: case ENOTDIR: case ENOTEMPTY: case EPIPE: case ESHUTDOWN: case ETXTBSY:
      return TF_FAILED_PRECONDITION;
    case EDQUOT: case EMFILE: case EMLINK: case ENFILE: case ENOBUFS: case ENODATA: case ENOMEM:
    case ENOSPC: case ENOSR: case EUSERS:
      return TF_RESOURCE_EXHAUSTED;
    case EFBIG: case EOVERFLOW: case ERANGE:
      return TF_OUT_OF_RANGE;
    case EAFNOSUPPORT: case ENOSYS: case ENOTSUP: case EPFNOSUPPORT: case EPROTONOSUPPORT:
    case ESOCKTNOSUPPORT: case EXDEV:
      return TF_UNIMPLEMENTED;
    case EAGAIN: case ECONNABORTED: case ECONNREFUSED: case ECONNRESET: case EHOSTDOWN: case EHOSTUNREACH:
    case EINTR: case ENETDOWN: case ENETRESET: case ENETUNREACH: case ENOLCK: case ENOLINK:
#ifdef ENONET
    case ENONET:
#endif
      return TF_UNAVAILABLE;
    case EDEADLK: case ESTALE:
      return TF_ABORTED;
    case ECANCELED:
      return TF_CANCELLED;
    default:
      return TF_UNKNOWN;
  }
}

void TF_SetStatusFromIOError(TF_Status* s, int number, const char* context) {
  if (!context) context = "";
  const char* cause = strerror(number);
  size_t size = strlen(context) + strlen(cause) + sizeof "; ";
  char* message = rn_zeros(size, 1);
  snprintf(message, size, "%s; %s", context, cause);
  TF_SetStatus(s, code_of_errno(number), message);
  free(message);
}
