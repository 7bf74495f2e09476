"""run and doctor, on the simulator."""

import csv
import io
import re
import subprocess

from programs import BUILD, FAILURE, GPU, SIM, ProgramTest


class Verifying(ProgramTest):
    def verifies(self, arguments):
        rows = self.rows(SIM, "run " + arguments)
        self.assertTrue(rows)
        for row in rows:
            self.assertEqual((row["version"], row["status"], row["device"]), (1, "ok", "simulator"))
            self.assertGreater(row["compared"], 16)
            self.assertGreater(row["us"], 0)
        return rows

    def test_attention_backward(self):
        shape = "attn_backward --batch 1 --queries 70 --keys 140 --heads 4 --kv-heads 1 --dim 64"
        self.verifies(f"{shape} --mask full,causal --mode fast,deterministic")

    def test_quantize(self):
        self.verifies("quantize --rows 130 --cols 256 --block 1x128,128x128,128x1,row --q-dtype e4m3,e5m2")

    def test_four_bit_gemm(self):
        self.verifies("gemm_4bit --m 5 --n 72 --k 256 --scale-span 32,row --zero-points 1 --dtype bf16,fp16")
        self.verifies("gemm_4bit --m 9 --n 72 --k 96 --weights mxfp4 --groups 2 --grouping masked,ragged")

    def test_latent_attention(self):
        self.verifies("mla --batch 2 --queries 2 --heads 4 --keys 70 --lookup table,list --kv-dtype auto,e4m3")

    def test_gemm_kinds(self):
        shape = "gemm --m 70 --n 136 --k 272"
        (row, *_) = self.verifies(f"{shape} --summing block,fine,promoted,direct")
        self.assertAlmostEqual(row["tflops"] * row["us"] * 1e6, 2 * 70 * 136 * 272, places=1)
        self.assertAlmostEqual(row["gbps"] * row["us"] * 1e3, (70 + 136) * 272 + 2 * 70 * 136, places=1)
        self.verifies("gemm --m 72 --n 40 --k 80 --dtype bf16 --layout nt,nn,tn,tt --d-dtype bf16,fp32")

    def test_gemm_groups(self):
        self.verifies("gemm --m 40 --n 136 --k 256 --groups 3 --grouping batch,contiguous,masked,ragged")

    def test_attention(self):
        self.verifies("attn --batch 1 --heads 2 --dim 64 --queries 90 --keys 70 --mask full,causal --dtype bf16,e4m3")
        self.verifies("attn --batch 2 --heads 4 --kv-heads 2 --queries 1 --keys 99 --page-size 16 --kv-dtype auto,e4m3")

    def test_once_reports_no_time(self):
        (row,) = self.rows(SIM, "run gemm --once --m 8 --n 16 --k 256")
        self.assertEqual((row["status"], row["us"], row["tflops"]), ("ok", None, None))
        self.refuses(SIM, "run gemm --once --m 8,9", "--once takes one shape")
        self.refuses(SIM, "run gemm --once --tile-m 64", "--once takes one configuration")


class Failing(ProgramTest):
    def test_a_sweep_outlives_every_kind_of_failure(self):
        self.check_survives_faults("faulty_sim")

    def test_a_refused_shape_does_not_end_the_sweep(self):
        rows = self.rows(SIM, "run gemm --dtype bf16 --m 8 --n 16 --k 63,64", FAILURE)
        self.assertEqual([row["status"] for row in rows], ["failed", "ok"])
        self.assertIn("TMA needs a multiple of 16", rows[0]["note"])

    def test_text_stays_text_in_csv(self):
        (row,) = csv.DictReader(io.StringIO(self.text("faulty_sim", "run --fault 4 --format csv", FAILURE)))
        self.assertEqual((row["version"], row["us"]), ("1", ""))
        self.assertTrue(row["note"].startswith('\'=refused, "by name"\n'))

    def test_results_are_written_as_they_arrive(self):
        process = self.start("faulty_sim", "run --fault 0,5 --format csv")
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertIn("status", process.stdout.readline())
        self.assertIn(",ok,", process.stdout.readline())
        self.assertIsNone(process.poll())

    def test_results_that_cannot_be_written(self):
        self.refuses("faulty_sim", "run --output absent/out.csv", "--output: cannot write absent/out.csv")
        self.text("faulty_sim", "run --output /dev/full", FAILURE)
        self.assertIn("cannot write /dev/full", self.errors)


class Machine(ProgramTest):
    def test_no_gpu_gives_no_time(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        for command in ("run", "run --once", "tune", "trace"):
            name, *flags = command.split()
            self.assertEqual(self.text(GPU, f"{name} gemm {' '.join(flags)}", FAILURE), "")
            self.assertIn("no usable GPU", self.errors)

    def test_doctor_gives_advice(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        found = {row["subject"]: row for row in self.rows(GPU, "doctor", FAILURE)}
        self.assertEqual(set(found), {"gpu", "driver", "toolkit", "nvrtc", "cache", "cublaslt", "counters"})
        self.assertEqual((found["gpu"]["status"], found["nvrtc"]["status"]), ("problem", "ok"))
        self.assertIn("CUDA_VISIBLE_DEVICES", found["gpu"]["finding"])

    def test_the_library_launches_through_its_own_runtime(self):
        self.environment.update(LD_BIND_NOW="1", LD_DEBUG="bindings")
        self.text(GPU, "--help")
        self.assertRegex(self.errors, r"binding file \S*libkittens.so")
        borrowed = set(re.findall(r"libkittens.so \S+ to \S*kittens-profiler .*`(_ZN7kittens\w*)", self.errors))
        symbols = subprocess.check_output(["objdump", "-T", BUILD / "libkittens.so"], text=True)
        constants = set(re.findall(r" \.(?:rodata|data\.rel\.ro)\s.* (\w+)$", symbols, re.MULTILINE))
        self.assertEqual(borrowed - constants, set())

    def test_uses_no_counters_and_starts_no_program(self):
        program = (BUILD / "bin" / GPU).read_bytes()
        self.assertIsNone(re.search(rb"libcupti|libnvperf|\0(popen|system|posix_spawnp?|exec[lv]p?e?)[\0@]", program))
