"""What only a Hopper can show: kernels from NVRTC run, and faults in them are survived."""

import subprocess
import unittest

from programs import BUILD, GPU, ProgramTest


def setUpModule():
    if subprocess.run([BUILD / "bin" / GPU, "doctor"], capture_output=True, check=False).returncode != 0:
        raise unittest.SkipTest("there is no Hopper")


class OnGpu(ProgramTest):
    def from_nvrtc(self, arguments):
        rows = self.rows(GPU, "run " + arguments)
        self.assertEqual({(row["origin"], row["status"]) for row in rows}, {("nvrtc", "ok")})

    def test_device_asserts(self):
        self.from_nvrtc("gemm --device-asserts --grouping contiguous --groups 64 --m 256 --n 2816 --k 256")

    def test_fp8_gemm(self):
        tile = "--tile-m 128 --tile-n 80 --stages 3 --cluster 1 --split 1,2"
        self.from_nvrtc(f"gemm --m 300 --n 520 --k 1040 --summing block,fine,direct {tile}")
        self.from_nvrtc(f"gemm --m 100 --n 520 --k 512 --groups 3 --grouping masked,ragged {tile}")

    def test_sixteen_bit_gemm(self):
        kinds = "--dtype fp16 --layout nn,tt --d-dtype fp16,fp32"
        self.from_nvrtc(f"gemm --m 304 --n 520 --k 1040 {kinds} --tile-m 64 --tile-n 96 --stages 3 --cluster 2")

    def test_four_bit_gemm(self):
        self.from_nvrtc("gemm_4bit --m 40 --n 520 --k 1024 --weights int4,mxfp4 --tile-m 48 --tile-n 128 --split 3")

    def test_attention(self):
        self.from_nvrtc("attn --queries 1000 --dtype fp16,e4m3 --mask causal --tile-q 128 --tile-k 64 --stages 3")

    def test_paged_attention(self):
        shape = "--queries 1 --keys 4000 --kv-heads 4 --page-size 16 --kv-dtype bf16,e4m3"
        self.from_nvrtc(f"attn {shape} --tile-dim 128 --tile-q 64 --tile-k 64 --stages 5")

    def test_latent_attention(self):
        self.from_nvrtc("mla --batch 5 --keys 3000 --dtype fp16 --cluster 2")

    def test_attention_backward(self):
        filters = "--tile-dim 96 --tile-value-dim 96 --q-stages 2 --dout-stages 2 --k-stages 1 --splits 0,3"
        self.from_nvrtc(f"attn_backward --batch 2 --queries 500 --heads 4 --kv-heads 2 --dim 96 {filters}")

    def test_quantize(self):
        self.from_nvrtc("quantize --rows 300 --cols 1024 --block 1x128,128x128,128x1,row --warpgroups 4")

    def test_traces(self):
        for program, arguments in (
            (GPU, "trace gemm"),
            (GPU, "trace attn"),
            (GPU, "trace attn_backward"),
            (GPU, "trace mla"),
            ("own_kernel_traced_gpu", "trace"),
        ):
            waits = [row["share"] for row in self.rows(program, arguments) if "a filled stage" in row["name"]]
            self.assertTrue(waits and all(0 < share < 1 for share in waits), waits)


class Timing(ProgramTest):
    def test_a_sweep_outlives_every_kind_of_failure(self):
        self.check_survives_faults("faulty_gpu")

    def test_resolves_a_few_microseconds(self):
        (row,) = self.rows(GPU, "run gemm --m 16 --n 1024 --k 512")
        self.assertTrue(1 < row["us"] < 10 and row["cublaslt_us"] > 1, row)
