"""examples/llama against `transformers`, on a Hopper if there is one and else on the simulator."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from support import ON_GPU

transformers = pytest.importorskip("transformers")

BUILD = Path(os.environ.get("KITTENS_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
PROGRAM = BUILD / "bin" / ("llama_gpu" if ON_GPU else "llama_sim")
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="the example was not built")

ROPE = dict(rope_type="llama3", rope_theta=500.0, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0)
PROMPT = [(37 * index + 5) % 200 for index in range(63)]  # decoding crosses into a second page


def run(folder, *flags):
    return subprocess.run([PROGRAM, folder, *map(str, flags)], capture_output=True, text=True, timeout=1500)


def relative_errors(folder, scratch, prompt, new_tokens, batch=1, weights="bf16"):
    """Each logit's error over its step's deviation, with `transformers` fed the tokens that the example chose."""
    flags = ["--tokens", ",".join(map(str, prompt)), "--new-tokens", new_tokens, "--batch", batch, "--weights", weights]
    result = run(folder, *flags, "--logits", scratch / "logits")
    assert result.returncode == 0, result.stderr
    chosen = [int(word) for word in result.stdout.split(",")]
    ours = torch.frombuffer(bytearray((scratch / "logits").read_bytes()), dtype=torch.float32)
    ours = ours.view(new_tokens, batch, -1)
    assert chosen == ours[:, 0].argmax(-1).tolist()
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        wanted = model(torch.tensor([prompt + chosen[:-1]])).logits[0, -new_tokens:, None]
    return (ours - wanted).abs() / wanted.std(-1, keepdim=True)


def save_random(folder, dtype=torch.bfloat16, **changes):
    torch.manual_seed(0)
    sizes = dict(hidden_size=128, intermediate_size=256, num_attention_heads=4, num_key_value_heads=2, head_dim=64)
    config = transformers.LlamaConfig(
        vocab_size=200, num_hidden_layers=2, initializer_range=0.1, max_position_embeddings=128, **sizes | changes
    )
    model = transformers.LlamaForCausalLM(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data.uniform_(0.5, 1.5)
    model.to(torch.bfloat16).to(dtype).save_pretrained(folder, max_shard_size="400KB")
    return folder


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_random(tmp_path_factory.mktemp("llama"))


def test_a_sharded_checkpoint_in_a_batch(checkpoint, tmp_path):
    assert len(list(checkpoint.glob("*.safetensors"))) > 1
    assert relative_errors(checkpoint, tmp_path, PROMPT, 3, batch=2).max() < 0.1


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_tied_embeddings_and_stretched_positions(tmp_path, dtype):
    rope = ROPE | dict(original_max_position_embeddings=32)
    folder = save_random(tmp_path / "model", dtype, tie_word_embeddings=True, rope_parameters=rope)
    assert relative_errors(folder, tmp_path, PROMPT[:20], 2).max() < 0.1


# Rounding alone moves a weight by about 3% in FP8 and 12% in INT4. Unrelated logits would be 1.1 apart.
@pytest.mark.parametrize(("weights", "bound"), [("fp8", 0.2), ("int4", 0.5)])
def test_narrow_weights(checkpoint, tmp_path, weights, bound):
    assert relative_errors(checkpoint, tmp_path, PROMPT[:5], 2, weights=weights).mean() < bound


def test_fp8_weights_whose_sizes_end_inside_a_block_of_scales(tmp_path):
    folder = save_random(tmp_path / "model", hidden_size=192, intermediate_size=320)
    assert relative_errors(folder, tmp_path, PROMPT[:5], 2, batch=3, weights="fp8").mean() < 0.2


@pytest.mark.skipif("KITTENS_SLOW_TESTS" not in os.environ, reason="set KITTENS_SLOW_TESTS to run it")
def test_smollm2(tmp_path):
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["config.json", "*.safetensors"]
        )
    except OSError as error:
        pytest.skip(f"the model cannot be had: {error}")
    errors = relative_errors(folder, tmp_path, [504, 3575, 282, 4649, 314], 3)
    print(f"mean {errors.mean():.4f}, largest {errors.max():.4f}")
    assert errors.mean() < 0.05 and errors.max() < 0.25


def edit_config(**changes):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return edit


def first_shard(folder):
    return min(folder.glob("*.safetensors"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "config.json: there is no such file"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json: [json.exception.parse_error"),
        (lambda folder: [file.unlink() for file in folder.glob("*.safetensors")], "it has no weights"),
        (lambda folder: first_shard(folder).unlink(), "is a shard missing?"),
        (lambda folder: os.truncate(first_shard(folder), first_shard(folder).stat().st_size - 1), "it is truncated"),
        (lambda folder: os.truncate(first_shard(folder), 20), "ends before its header does"),
        (lambda folder: first_shard(folder).write_text("version https://git-lfs"), "it may be a Git LFS pointer"),
        (edit_config(model_type="mixtral"), 'model_type is "mixtral"; it must be "llama"'),
        (edit_config(attention_bias=True), "attention_bias is true; it must be false"),
        (edit_config(hidden_size=100), "hidden_size is 100; it must be a multiple of 64"),
        (edit_config(vocab_size=None), "vocab_size is missing"),
        (edit_config(vocab_size=300), "is [200,128]; by config.json it must be [300,128]"),
        (edit_config(rope_parameters={"rope_type": "yarn"}), 'rope_type is "yarn"'),
        (edit_config(vocab_size=2), "--tokens: an id is 2; it must be from 0 to 1"),
        (edit_config(max_position_embeddings=17), "the new tokens are 18; the model takes at most 17"),
    ],
)
def test_a_bad_checkpoint_is_named(checkpoint, tmp_path, damage, message):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    damage(folder)
    result = run(folder, "--tokens", "1,2")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
