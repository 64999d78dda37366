"""On stand-in drivers, whose device addresses fault if the host touches them."""

import ctypes
import gc
import os
import struct

import cluster
import numpy as np
import pyarrow as pa
import pytest
import weft


def consume(buffer, library):
    """Reads a capsule as a DLPack consumer would, and the memory as a kernel would."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = buffer.__dlpack__(stream=1, max_version=(1, 0))
    tensor = ctypes.string_at(pointer(capsule, b"dltensor"), 32)
    data, *device, dimensions, code, bits, _, shape = struct.unpack("QiiiBBHQ", tensor)
    library.gpu_bytes.restype = ctypes.c_void_p
    host = library.gpu_bytes(ctypes.c_uint64(data), ctypes.c_size_t(buffer.nbytes))
    lengths = list((ctypes.c_int64 * dimensions).from_address(shape))
    return device, [code, bits], lengths, ctypes.string_at(host, buffer.nbytes)


@pytest.mark.parametrize(("name", "device_type"), [("cuda", 2), ("hip", 10)])
def test_a_batch_on_the_device_opens_through_dlpack(tmp_path, name, device_type):
    path = os.environ["WEFT_TEST_STAND_IN_" + name]
    library = ctypes.CDLL(path)
    settings = {
        "spark.master": "local[1]",
        "spark.weft.transports": name + ",shm,spark",
        "spark.weft.library.path": os.path.dirname(path),
        "spark.weft.device.size": "16m",
    }
    vectors = np.arange(12, dtype=np.float32)
    batch = pa.record_batch(
        {
            "vector": pa.FixedSizeListArray.from_arrays(vectors, 4),
            "n": [1, None, 3],
            "text": ["a", "bc", ""],
        }
    )
    with cluster.application(tmp_path, settings) as spark:
        assert weft.has_device()
        handle = weft.share(batch, device=True)
        assert handle.on_device
        assert handle.copy_to_host().equals(batch)

        def read(_):
            return consume(handle.open().column("vector"), ctypes.CDLL(path))

        expected = ([device_type, 0], [2, 32], [3, 4], vectors.tobytes())
        assert spark.sparkContext.range(1).map(read).collect() == [expected]

        opened = handle.open()
        with pytest.raises(ValueError, match="may have nulls"):
            opened.column("n")
        characters = opened.buffers("text")[2]
        handle.release()
        del opened
        gc.collect()
        assert consume(characters, library)[3] == b"abc"
        del characters
        gc.collect()
        assert library.stand_in_counter(b"imports") == 0
