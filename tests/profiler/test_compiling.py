"""NVRTC and its cache, with no GPU and nothing on PATH."""

import json

from programs import FAILURE, GPU, ProgramTest

SMALL = "list gemm --compile --dtype bf16 --tile-m 64 --tile-n 16 --stages 2 --cluster 1 --split 1"


class Compiling(ProgramTest):
    def compiled(self, arguments):
        (row,) = self.rows(GPU, arguments)
        self.assertEqual((row["status"], row["prebuilt"]), ("compiled", False))
        (entry,) = self.cache_entries()
        self.assertIn(b"\x7fELF", entry.read_bytes())
        return entry.read_bytes()

    def test_attention(self):
        self.compiled("list attn --compile --dtype e4m3 --dim 64 --tile-q 64 --tile-k 64 --stages 2 --cluster 1")

    def test_paged_attention_with_tracing(self):
        arguments = "list attn --compile --traced --page-size 16 --dim 64 --tile-q 64 --tile-k 64 --stages 4"
        self.assertIn(b"launch_logs", self.compiled(arguments))

    def test_the_kernel_is_found_beside_assertfail(self):
        entry = self.compiled(
            "list gemm --compile --device-asserts --grouping contiguous --groups 64 --m 256 --n 2816 --k 256"
            " --tile-m 128 --tile-n 176 --stages 4 --cluster 1 --split 1"
        )
        _key, _remark, code = entry.split(b"\0", 2)
        self.assertIn(b"__assertfail", code)
        self.assertIn(b".text.kittens_entry\0", code)

    def test_attention_backward(self):
        filters = "--tile-dim 96 --tile-value-dim 96 --tile-q 128 --q-stages 2 --dout-stages 1 --k-stages 1 --splits 0"
        self.compiled(f"list attn_backward --compile --dim 96 {filters}")

    def test_quantize_and_what_the_cache_key_holds(self):
        key = self.compiled("list quantize --compile --warpgroups 1").split(b"\n")[1].decode()
        self.assertRegex(key, r"NVRTC V\d+\.\d+\.\d+ -std=c\+\+20 -arch=sm_90a .*, toolkit \w{16}, headers \w{16}$")

    def test_the_cache_is_shared_and_survives_damage(self):
        for process in [self.start(GPU, SMALL + " --format json") for _ in range(2)]:
            self.assertEqual(json.loads(self.finish(process))[0]["status"], "compiled")
        (entry,) = self.cache_entries()
        written, good = entry.stat().st_mtime_ns, entry.read_bytes()
        self.assertTrue(good.startswith(b"kittens-cubin 2\n"))
        self.assertNotIn(b"launch_logs", good, "tracing must leave nothing behind when it is off")

        self.text(GPU, SMALL)
        self.assertEqual(entry.stat().st_mtime_ns, written, "it was compiled again")
        for damaged in (b"", good[:-100] + bytes([good[-100] ^ 1]) + good[-99:]):
            entry.write_bytes(damaged)
            self.assertEqual(self.compiled(SMALL), good)

    def test_a_cache_that_cannot_be_written_is_named(self):
        (self.home / "file").touch()
        self.assertIn("--cache: cannot write in file/below", self.text(GPU, SMALL + " --cache file/below", FAILURE))
