// Go cannot call a C function pointer, so each shape of a plugin's functions has a caller.
#ifndef RUNNEL_CALLER_H_
#define RUNNEL_CALLER_H_

// CALLER(result, name, parameters, arguments) defines a function that passes its arguments to `f`.
#define UNWRAP(...) __VA_ARGS__
#define CALLER(result, name, parameters, arguments) \
  static inline result name(result (*f) parameters, UNWRAP parameters) { return f arguments; }

CALLER(void, rn_call_with, (void* argument), (argument))

#endif
