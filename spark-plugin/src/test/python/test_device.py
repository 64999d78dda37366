"""Values on the stand-in GPU of one process, through each protocol."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import textwrap
from decimal import Decimal

import cluster
import numpy as np
import pyarrow as pa
import pytest
import stand_in
import torch
import weft
from stand_in import counter, describe, eventually, peek

VECTORS = np.arange(12, dtype=np.float32)
BATCH = pa.record_batch(
    {
        "vector": pa.FixedSizeListArray.from_arrays(VECTORS, 4),
        "n": [1, None, 3],
        "text": ["a", "bc", ""],
    }
)


def application(folder, name):
    settings = {"spark.master": "local[1]", "spark.weft.device.size": "64m"}
    return cluster.application(folder, settings | stand_in.settings(name))


@pytest.mark.parametrize(("name", "device_type"), [("hip", 10), ("cuda", 2)])
def test_a_batch_on_the_device_opens_through_dlpack(tmp_path, name, device_type):
    library = ctypes.CDLL(stand_in.library(name))
    with application(tmp_path, name) as spark:
        assert weft.has_device()
        handle = weft.share(BATCH, device=True)
        assert handle.on_device
        assert handle.copy_to_host().equals(BATCH)

        def read(_):
            capsule = handle.open().column("vector").__dlpack__()
            found = describe(capsule)
            data = peek(found["data"], VECTORS.nbytes, name)
            return found["device"], found["type"], found["shape"], data

        expected = ([device_type, 0], [2, 32], [3, 4], VECTORS.tobytes())
        assert spark.sparkContext.range(1).map(read).collect() == [expected]

        opened = handle.open()
        with pytest.raises(ValueError, match="may have nulls"):
            opened.column("n")
        characters = opened.buffers("text")[2].__dlpack__()
        handle.release()
        del opened
        gc.collect()
        assert peek(describe(characters)["data"], 3, name) == b"abc"
        del characters
    eventually(lambda: counter("imports", library) == 0)


def test_exclusive_process_mode_is_named_and_the_host_still_serves(tmp_path):
    settings = {
        "spark.master": "local-cluster[1,1,1024]",
        "spark.cores.max": "1",
        "spark.executorEnv.CUDA_VISIBLE_DEVICES": "0",
        "spark.executorEnv.STAND_IN_FAIL": "exclusive:1",
    }

    def work(_):
        with pytest.raises(weft.WeftError, match=r"exclusive-process mode.*MPS"):
            weft.share(VECTORS, device=True)
        return weft.has_device(), weft.get_or_create("k", lambda: VECTORS).sum()

    with cluster.application(tmp_path, settings | stand_in.settings()) as spark:
        assert spark.sparkContext.range(1, numSlices=1).map(work).first() == (False, 66)


@pytest.fixture(scope="class")
def spark(tmp_path_factory):
    with application(tmp_path_factory.mktemp("device"), "cuda") as session:
        yield session


@pytest.mark.usefixtures("spark")
class TestOneGpu:
    @pytest.mark.parametrize("ordinal", [0, 1])
    @pytest.mark.parametrize(
        "kind", [stand_in.ByDlpack, stand_in.ByOldDlpack, stand_in.ByInterface]
    )
    def test_sharing_waits_for_the_producer_by_events_alone(self, kind, ordinal):
        unwanted = ("bytesToHost", "bytesToDevice", "deviceWaits", "spinningWaits")
        before = list(map(counter, unwanted))
        array = kind(1, (100, 3), ordinal, np.int16)
        with weft.share({"a": array, "again": array, "n": 5}, device=True) as handle:
            opened = handle.open()
            assert list(map(counter, unwanted)) == before
            assert opened["a"] is opened["again"] and opened["n"] == 5
            assert opened["a"].__dlpack_device__() == (2, 0)
            expected = np.full((100, 3), 257, np.int16)
            assert np.array_equal(opened["a"].copy_to_host(), expected)
            assert np.array_equal(handle.copy_to_host()["a"], expected)

    def test_what_is_on_the_device_stays_there_unasked(self):
        with weft.share(VECTORS, device=True) as first:
            with weft.share([first.open(), VECTORS]) as second:
                on_device, on_host = second.open()
                assert np.array_equal(on_device.copy_to_host(), on_host)
            with weft.share(VECTORS) as plain, weft.share(BATCH) as batch:
                assert not plain.on_device and not batch.on_device

    def test_dlpacks_arguments(self):
        with weft.share(VECTORS, device=True) as handle:
            buffer = handle.open()
        stream = stand_in.Stream()
        lent = buffer.__dlpack__(stream=stream.handle, max_version=(1, 1))
        assert describe(lent)["flags"] == 1
        assert stream.fill(describe(lent)["data"], 0, 4) != 0, "it is mapped writable"
        assert describe(buffer.__dlpack__(max_version=(0, 8)))["flags"] is None

        copied = buffer.__dlpack__(max_version=(1, 0), copy=True)
        assert describe(copied)["flags"] == 2
        assert peek(describe(copied)["data"], 48) == VECTORS.tobytes()
        assert stream.fill(describe(copied)["data"], 0, 48) == 0
        stream.finish()
        assert np.array_equal(np.from_dlpack(buffer, device="cpu"), VECTORS)

        with pytest.raises(BufferError):
            buffer.__dlpack__(dl_device=(1, 0), copy=False)
        with pytest.raises(BufferError):
            buffer.__dlpack__(dl_device=(2, 1))
        with pytest.raises(ValueError, match="no stream 0"):
            buffer.__dlpack__(stream=0)
        interface = buffer.__cuda_array_interface__
        assert interface["data"] == (describe(lent)["data"], True)
        assert (interface["shape"], interface["typestr"]) == ((12,), "<f4")

    def test_memory_outlasts_the_kernels_that_were_queued_on_it(self):
        target = stand_in.Filled(0, (48,))
        waits = counter("deviceWaits")
        with weft.share(VECTORS, device=True) as handle:
            buffer = handle.open()
            source = buffer.__cuda_array_interface__["data"][0]
            target.stream.copy(target.address, source, 48)
            del buffer
        eventually(lambda: peek(target.address, 48) == VECTORS.tobytes())
        assert counter("deviceWaits") == waits

    def test_a_region_is_mapped_once_and_given_back_when_the_heap_shrinks(self):
        gc.collect()
        eventually(lambda: weft.usage().held_by_python == 0)
        with weft.share(np.zeros(40 << 20, np.uint8), device=True) as handle:
            imports = counter("importsEver")
            for _ in range(5):
                address = handle.open().__cuda_array_interface__["data"][0]
                eventually(lambda: weft.usage().held_by_python == 0)
            assert counter("importsEver") == imports
        gpu_bytes = ctypes.CDLL(stand_in.library()).gpu_bytes
        gpu_bytes.restype = ctypes.c_void_p
        eventually(lambda: not gpu_bytes(ctypes.c_uint64(address), ctypes.c_size_t(1)))

    def test_a_module_keeps_its_types_strides_and_ties(self):
        model = torch.nn.Sequential(
            torch.nn.Conv2d(3, 3, 2), torch.nn.BatchNorm2d(3), torch.nn.Conv2d(3, 3, 2)
        ).to(torch.bfloat16, memory_format=torch.channels_last)
        model[2].weight = model[0].weight
        model.register_buffer("nothing", torch.empty(0, 3))
        model.register_buffer("cut", torch.arange(24).reshape(2, 3, 4)[:, ::2].mT)
        model.register_buffer("wide", torch.tensor([1j, 2]).conj().expand(3, 2))
        with weft.share(model, device=True) as handle:
            found = handle.copy_to_host()
            with pytest.raises(weft.WeftError, match="PyTorch cannot use a GPU"):
                handle.open()
        torch.testing.assert_close(
            found.state_dict(), model.state_dict(), rtol=0, atol=0
        )
        assert found[2].weight is found[0].weight and found[0].weight.requires_grad
        assert found[0].weight.stride() == model[0].weight.stride()

    @pytest.mark.parametrize("rows", [slice(None), slice(1, None), slice(0)])
    def test_arrow_types_come_back_unchanged(self, rows):
        kinds, numbers = pa.array([0, 1, 0], pa.int8()), pa.array([1, 2, None])
        words, amounts = pa.array(["x", None, "yz"]), [Decimal("-1.25"), None, 7]
        batch = pa.record_batch(
            {
                "flag": [True, None, False],
                "nothing": pa.nulls(3),
                "large": words.cast(pa.large_string()),
                "nested": [[{"a": [1.5]}, None], None, []],
                "map": pa.array(
                    [[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())
                ),
                "narrow": pa.array(amounts, pa.decimal32(5, 2)),
                "wide": pa.array(amounts, pa.decimal64(15, 2)),
                "fixed": pa.array([b"abc", None, b"def"], pa.binary(3)),
                "sparse": pa.UnionArray.from_sparse(kinds, [numbers, words]),
                "dense": pa.UnionArray.from_dense(
                    kinds, pa.array([0, 0, 1], pa.int32()), [numbers, words]
                ),
                "view": pa.array([[1], None, [2, 3]], pa.list_view(pa.int32())),
                "runs": pa.RunEndEncodedArray.from_arrays([2, 3], ["p", "q"]),
            }
        )[rows]
        with weft.share(batch, device=True) as handle:
            opened = handle.open()
            assert opened.copy_to_host().equals(batch)
            assert handle.copy_to_host().equals(batch)

        class Foreign:
            __arrow_c_device_array__ = opened.__arrow_c_device_array__

        with weft.share(Foreign(), device=True) as again:
            assert again.copy_to_host().equals(batch)

    def test_what_cannot_be_shared_is_named_and_holds_nothing(self):
        strided = stand_in.ByInterface(0, (4, 4))
        strided.strides = (1, 4)
        encoded = pa.table({"c": pa.array(["a"]).dictionary_encode()})
        for value, error, cause in [
            (strided, ValueError, "strides"),
            (torch.eye(2).to_sparse(), TypeError, "sparse_coo"),
            (np.array(["a"]), TypeError, "no tensor or array"),
            (encoded, ValueError, "'c' is dictionary"),
            (np.zeros(65 << 20, np.uint8), weft.HeapFullError, "device.size"),
        ]:
            with pytest.raises(error, match=cause):
                weft.share(value, device=True)
        handle = weft.share(VECTORS, device=True)
        with handle, pytest.raises(TypeError, match=r"weft\.share"):
            pickle.dumps(handle.open())
        with pytest.raises(weft.UnavailableError, match="released"):
            handle.open()
        gc.collect()
        eventually(lambda: weft.usage().held_by_python == 0)

    def test_a_loader_runs_once_and_is_replaced_when_edited(self):
        first = weft.get_or_create("k", lambda: VECTORS, device=True)
        assert weft.get_or_create("k", lambda: VECTORS, device=True) is first
        assert isinstance(weft.get_or_create("k", lambda: VECTORS), np.ndarray)
        edited = weft.get_or_create("k", lambda: BATCH, device=True)
        assert edited.copy_to_host().equals(BATCH)
        assert np.array_equal(first.copy_to_host(), VECTORS)
        weft.forget("k")
        del first, edited
        eventually(lambda: weft.usage().held_by_python == 0)

    def test_a_fork_and_an_address_limit_are_named(self):
        with weft.share(VECTORS, device=True) as handle:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                with pytest.raises(weft.WeftError, match="forked"):
                    pool.apply(handle.open)
                assert np.array_equal(pool.apply(handle.copy_to_host), VECTORS)
            limited = child(handle, "handle.open()", "prlimit", f"--as={32 << 30}")
            assert "spark.executor.pyspark.memory" in limited.stderr

    def test_a_process_in_another_pid_namespace_opens_it(self):
        unshare = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
        with weft.share(BATCH, device=True) as handle:
            code = "print(handle.open().column('vector').copy_to_host().sum())"
            done = child(handle, code, *unshare)
        assert done.stdout == "66.0\n", done.stderr

    def test_pyarrows_cuda_build_reads_and_writes_batches(self):
        code = """
            import ctypes, pyarrow as pa, pyarrow.cuda as cuda
            host = pa.default_cpu_memory_manager()
            opened = handle.open()
            read = pa.record_batch(opened)
            assert not read.is_cpu
            lent = opened.column("vector").__cuda_array_interface__["data"][0]
            assert read.column(0).buffers()[2].address == lent
            del opened
            assert read.copy_to(host).equals(handle.copy_to_host())

            def share(columns, start):
                own = pa.record_batch(columns).copy_to(context.memory_manager)
                before = downloaded(b"bytesToHost")
                shared = weft.share(own.slice(start))
                assert shared.on_device
                print(shared.to_bytes().hex(), downloaded(b"bytesToHost") - before)

            driver, context = ctypes.CDLL("libcuda.so.1"), cuda.Context(0)
            # pyarrow frees with no context current, which the stand-in refuses.
            driver.cuCtxPushCurrent_v2(ctypes.c_void_p(context.handle))
            downloaded = driver.stand_in_counter
            share({"i": [1, 2, 3], "s": ["a", "bc", "d"]}, 1)
            share({"i": [1, None, 3]}, 1)
            try:
                share({"b": [True, False]}, 1)
            except ValueError as refusal:
                print(refusal)
        """
        with weft.share(BATCH, device=True) as handle:
            done = child(handle, code, python=os.environ["WEFT_TEST_CUDA_PYTHON"])
        assert done.returncode == 0, done.stderr
        *lines, refusal = done.stdout.splitlines()
        descriptors, downloads = zip(*map(str.split, lines))
        assert [
            weft.Shared.from_bytes(bytes.fromhex(each)).copy_to_host().to_pydict()
            for each in descriptors
        ] == [{"i": [2, 3], "s": ["bc", "d"]}, {"i": [None, 3]}]
        assert downloads[0] == "4", "more than the last offset went to the host"
        assert "'b' is a slice" in refusal


def child(handle, code, *wrapper, python=sys.executable):
    start = f"import pickle, weft; handle = pickle.loads({pickle.dumps(handle)})\n"
    variables = {
        "PYTHONPATH": os.environ["WEFT_TEST_JARS"].split(",")[0],
        "LD_LIBRARY_PATH": os.path.dirname(stand_in.library()),
    }
    return subprocess.run(
        [*wrapper, python, "-c", start + textwrap.dedent(code)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
