"""Passes NumPy arrays to the C library and back without copying. Its argument is the library's path."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_void_p, py_object
from typing import Any

import numpy as np

tf = ctypes.CDLL(sys.argv[1])
# A capsule keeps the address of its name.
FRESH, USED = b"dltensor", b"used_dltensor"


def declare(function: Any, result: Any, *parameters: Any) -> Callable[..., Any]:
    function.restype, function.argtypes = result, parameters
    return function  # type: ignore[no-any-return]


new_capsule = declare(ctypes.pythonapi.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p)
open_capsule = declare(ctypes.pythonapi.PyCapsule_GetPointer, c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi.PyCapsule_SetName, ctypes.c_int, py_object, c_char_p)
from_dlpack = declare(tf.TFE_HandleFromDLPack, c_void_p, c_void_p, c_void_p, c_void_p)
to_dlpack = declare(tf.TFE_HandleToDLPack, c_void_p, c_void_p, c_void_p)
delete_handle = declare(tf.TFE_DeleteTensorHandle, None, c_void_p)
message = declare(tf.TF_Message, c_char_p, c_void_p)

status = declare(tf.TF_NewStatus, c_void_p)()
options = declare(tf.TFE_NewContextOptions, c_void_p)()
context = declare(tf.TFE_NewContext, c_void_p, c_void_p, c_void_p)(options, status)


def checked(pointer: int | None) -> int:
    if pointer is None:
        raise ValueError(message(status).decode())
    return pointer


def to_handle(array: Any) -> int:
    capsule = array.__dlpack__()
    handle = checked(from_dlpack(open_capsule(capsule, FRESH), status, context))
    rename_capsule(capsule, USED)  # The library now calls the deleter.
    return handle


class Shared:
    """A handle, in the form that np.from_dlpack takes."""

    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __dlpack__(self, **_: object) -> object:
        return new_capsule(checked(to_dlpack(self.handle, status)), FRESH, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


if __name__ == "__main__":
    array = np.arange(3.0)
    handle = to_handle(array)
    back = np.from_dlpack(Shared(handle))
    delete_handle(handle)
    array[0] = 7
    print(back)
