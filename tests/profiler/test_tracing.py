"""trace, on the simulator, and the example of a user's own kernel."""

import collections
import json

from programs import SIM, ProgramTest

OWN = "own_kernel_sim"
TWELVE_TILES = "--rows 768 --cols 128"  # three for each of four SMs


class Tracing(ProgramTest):
    def setUp(self):
        super().setUp()
        self.environment["KITTENS_SIM_SMS"] = "4"

    def test_shares_name_each_role_ring_and_span(self):
        rows = self.rows(OWN, f"trace {TWELVE_TILES}")
        counts = {(row["role"], row["name"]): row["count"] for row in rows}
        for consumer in ("consumer 0", "consumer 1"):
            self.assertEqual(counts[consumer, "ring x: a filled stage"], 3)
            self.assertEqual(counts[consumer, "square and send"], 3)
        self.assertIn(("producer", "ring x: a free stage"), counts)
        totals = collections.Counter()
        for row in rows:
            totals[row["role"]] += row["share"] if row["activity"] != "span" else 0
        for total in totals.values():
            self.assertAlmostEqual(total, 1)

    def test_the_file_is_a_chrome_trace_whose_slices_nest(self):
        self.text(OWN, f"trace {TWELVE_TILES} --blocks 3 --save own.json")
        trace = json.loads((self.home / "own.json").read_text())
        self.assertEqual(trace["otherData"]["version"], 1)
        tracks = collections.defaultdict(list)
        for event in trace["traceEvents"]:
            if event["ph"] == "X":
                begin = round(1000 * event["ts"])
                tracks[event["pid"], event["tid"]].append((begin, begin + round(1000 * event["dur"])))
        self.assertEqual(len(tracks), 3 * 9)
        for slices in tracks.values():
            for begin, end in slices:
                self.assertFalse([other for other in slices if begin < other[0] < end < other[1]])

    def test_a_full_log_is_reported(self):
        self.text(OWN, f"trace {TWELVE_TILES} --events 4")
        self.assertIn("the trace ends early; --events", self.errors)

    def test_the_shipped_kernels(self):
        names = {row["name"] for row in self.rows(SIM, "trace gemm --m 64 --n 64 --k 512")}
        self.assertLessEqual({"ring in: a filled stage", "ring in: a free stage", "tensor cores"}, names)
        names = {row["name"] for row in self.rows(SIM, "trace attn --batch 1 --heads 1 --queries 128")}
        self.assertLessEqual({f"ring {ring}: a filled stage" for ring in "qkv"}, names)

    def test_an_own_kernel_has_the_other_commands(self):
        self.assertEqual([row["stages"] for row in self.rows(OWN, "list")], [1, 4])
        self.assertEqual([row["status"] for row in self.rows(OWN, "run --all --rows 130 --cols 72")], ["ok", "ok"])
        self.assertEqual(self.rows(OWN, "tune --rows 130 --cols 72")[0]["tried"], 2)
        self.refuses(OWN, "run --stages 3", "the nearest is --stages 4")
        self.refuses("own_kernel_gpu", "trace", "-DKITTENS_TRACED")
        self.refuses("own_kernel_traced_gpu", "run", "this is a tracing build")
