"""Checks DLPack against NumPy, through the example. Its arguments are the library and the example's folder."""

import sys
import weakref
from ctypes import byref, c_char_p, c_int, c_void_p

import numpy as np

sys.path.insert(0, sys.argv[2])
from dlpack import Shared, context, declare, delete_handle, status, tf, to_handle


def square(handle):
    op = declare(tf.TFE_NewOp, c_void_p, c_void_p, c_char_p, c_void_p)(context, b"Square", status)
    declare(tf.TFE_OpAddInput, None, c_void_p, c_void_p, c_void_p)(op, handle, status)
    result = c_void_p()
    tf.TFE_Execute(c_void_p(op), byref(result), byref(c_int(1)), c_void_p(status))
    tf.TFE_DeleteOp(c_void_p(op))
    return result.value


def test_types_and_shapes():
    for dtype in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]:
        whole = (np.arange(24) % 2).astype(dtype)
        for array in whole.reshape(2, 3, 4), whole[1:], whole[5:6].reshape(()), whole[:0], whole[:, None]:
            handle = to_handle(array)
            back = np.from_dlpack(Shared(handle))
            delete_handle(handle)
            assert (back.dtype, back.shape) == (array.dtype, array.shape) and np.array_equal(back, array)
            assert array.size == 0 or back.ctypes.data == array.ctypes.data


def test_memory_lives_as_long_as_its_last_user():
    array = np.arange(4, dtype=np.float32)
    alive, references = weakref.ref(array), sys.getrefcount(array)
    delete_handle(to_handle(array))
    assert sys.getrefcount(array) == references  # The deleter ran, and only once.
    handle = to_handle(array)
    back = np.from_dlpack(Shared(handle))
    del array
    delete_handle(handle)
    assert alive() is not None and back[3] == 3
    del back
    assert alive() is None


def test_ops_share_their_inputs_and_results():
    address = declare(tf.TFE_TensorHandleDevicePointer, c_void_p, c_void_p, c_void_p)
    for size in 3, 100_000:
        array = np.zeros(size)
        handle = to_handle(array)
        array += 3
        result = square(handle)
        squares = np.from_dlpack(Shared(result))
        assert squares.ctypes.data == address(result, status)
        delete_handle(result)
        delete_handle(handle)
        assert (squares == 9).all() and (array == 3).all()


def test_strides_are_refused():
    matrix = np.zeros((3, 4))
    for array in matrix.T, matrix[:, ::2], matrix[::-1]:
        references = sys.getrefcount(array)
        try:
            to_handle(array)
        except ValueError as error:
            assert "strides" in str(error)
        else:
            raise AssertionError(f"strides {array.strides} were accepted")
        assert sys.getrefcount(array) == references


tests = [test for name, test in list(globals().items()) if name.startswith("test_")]
for test in tests:
    test()
print(len(tests), "passed")
