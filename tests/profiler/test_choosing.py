"""Listing, filters, names and shapes. The GPU's own program does these with no GPU."""

from programs import GPU, ProgramTest

ONE = "--tile-m 128 --tile-n 256 --stages 4 --cluster 1 --split 1"


class Listing(ProgramTest):
    def test_lists_far_more_than_is_prebuilt(self):
        rows = self.rows(GPU, "list gemm --dtype e4m3")
        self.assertEqual({row["tile_n"] for row in rows}, {*range(16, 193, 16), 256})
        self.assertEqual({row["status"] for row in rows}, {"valid"})
        prebuilt = [row for row in rows if row["prebuilt"]]
        self.assertTrue(0 < 10 * len(prebuilt) < len(rows))
        self.assertEqual(self.rows(GPU, "list gemm --prebuilt"), prebuilt)

    def test_the_space_ends_only_where_the_rule_does(self):
        for arguments in (
            "gemm --dtype bf16 --tile-m 64 --tile-n 16 --split 1",
            "attn --dim 64 --tile-q 64 --tile-k 16",
        ):
            deepest = self.rows(GPU, f"list {arguments} --cluster 1 --invalid")[-1]
            self.assertEqual(deepest["note"], "the stages need too much shared memory")

    def test_says_why_a_configuration_is_invalid(self):
        (row,) = self.rows(GPU, "list gemm --tile-m 128 --tile-n 100 --stages 4 --cluster 1 --split 1 --invalid")
        self.assertEqual(row["status"], "invalid")
        self.assertIn("tile_n must be 256, or a multiple of 16", row["note"])

    def test_attention_follows_its_kind(self):
        self.assertEqual({row["tile_k"] for row in self.rows(GPU, "list attn --dtype e4m3")}, {*range(32, 225, 32)})
        self.assertEqual({row["cluster"] for row in self.rows(GPU, "list attn --page-size 16")}, {1})


class NothingMatches(ProgramTest):
    def test_names_the_filter_the_rule_and_the_nearest(self):
        self.refuses(GPU, "list gemm --tile-n 100", "--tile-n 100 matches none", "multiple of 16", "is --tile-n 96")

    def test_names_the_filter_that_emptied_the_set(self):
        self.refuses(
            GPU,
            "run gemm --tile-m 128 --tile-n 256 --stages 9",
            "--stages 9 matches none",
            "left by --tile-m 128 --tile-n 256",
            "too much shared memory",
            "the nearest is --stages 4",
        )

    def test_one_bad_value_in_a_list(self):
        self.refuses(GPU, "tune attn --tile-q 128,100", "--tile-q 100 matches none")

    def test_nothing_prebuilt(self):
        self.refuses(GPU, "list gemm --tile-n 16 --prebuilt", "--prebuilt matches none", "nearest that is prebuilt")

    def test_an_impossible_kind(self):
        self.refuses(GPU, "list gemm --dtype bf16 --summing block", "16-bit inputs must be summed directly")

    def test_an_ambiguous_name_lists_the_choices(self):
        for name in ("f8", "fp8", "FP8"):
            self.refuses(GPU, f"list gemm --dtype {name}", "ambiguous", "e4m3 or e5m2")
        self.refuses(GPU, "list gemm --preset llama3", "llama3-8b or llama3-70b")

    def test_a_mistyped_name_gets_the_nearest(self):
        self.refuses(GPU, "list attention", "the nearest is attn")
        self.refuses(GPU, "lsit gemm", "the nearest is list")
        self.refuses(GPU, "list gemm --dtype bfloat16", "the nearest is bf16")
        self.refuses(GPU, "list gemm --format jsno", "the nearest is json")


class Shapes(ProgramTest):
    def shapes(self, arguments):
        return [(row["m"], row["n"], row["k"]) for row in self.rows(GPU, f"list gemm {ONE} {arguments}")]

    def test_flags_give_every_combination(self):
        self.assertEqual(self.shapes("--m 1,2 --n 8 --k 16,32"), [(1, 8, 16), (1, 8, 32), (2, 8, 16), (2, 8, 32)])

    def test_a_preset(self):
        self.assertIn((7, 4096, 14336), self.shapes("--preset llama3-8b --m 7"))
        self.refuses(GPU, "list gemm --preset llama3-8b --n 64", "--n: every shape of llama3-8b sets it")

    def test_bad_numbers(self):
        for number in ("0", "-1", "1.5", "4k", "4,096", "1.000", "99999999999999999999"):
            self.refuses(GPU, f"list gemm --m={number}", "--m: it is", "whole number from 1")
        self.refuses(GPU, "list gemm --n 1000000000 --k 1000000000", "2^40 elements")
        self.refuses(GPU, "list attn --heads 6 --kv-heads 4", "kv_heads: it is 4")

    def test_files_as_spreadsheets_save_them(self):
        for contents in (
            b"m,n,k\n1,32,64\n2,48,80",
            b"\xef\xbb\xbfM,N,K\r\n1,32,64\r\n2,48,80\r\n,,\r\n",
            b'"K";"m";"n"\r64;1,00;32\r80;2,00;48\r',
            b"m\tn\tk\n1\t32\t64\n\n2\t48\t80\n",
            b'Our layers,,,\nlayer, m , n ,k\n"up, ""fused""\ncaf\xe9",1.0,32,64\ndown,2,48,80\n',
        ):
            (self.home / "shapes.csv").write_bytes(contents)
            self.assertEqual(self.shapes("--shapes shapes.csv"), [(1, 32, 64), (2, 48, 80)], contents)

    def test_a_bad_file_is_refused_with_its_cause(self):
        for contents, cause in (
            ("m,n,k\n1,2,3\n".encode("utf-16"), "UTF-16"),
            (b"", "no header"),
            (b"1,2,3\n", "no header"),
            (b"m,n,k\n", "no rows"),
            (b"m,n,k,m\n1,2,3,4\n", "two columns called m"),
            (b"m,n,k\n1,2,3\n1,,3\n", "line 3: n is missing"),
            (b'm,n,k\n"4,096",2,3\n', "line 2, m: it is"),
            (b"m,n,k\n1,2,3,4\n", "past the last column"),
            (b'm,n,k\n"1,2,3\n', "never closed"),
            (b"m,n,k,dtype\n1,2,3,f8\n", "e4m3 or e5m2"),
        ):
            (self.home / "shapes.csv").write_bytes(contents)
            self.refuses(GPU, "list gemm --shapes shapes.csv", cause)
        self.refuses(GPU, "list gemm --shapes absent.csv", "cannot read absent.csv")
