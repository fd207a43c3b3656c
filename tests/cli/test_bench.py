import csv
import json
import re
import signal
import statistics

import pytest


@pytest.fixture
def bench(tovrin, models):
    return lambda line: tovrin("bench", "-m", models / "gemma3.gguf", *line.split())


def test_lists_and_ranges_run_in_llama_benchs_order(bench):
    results = json.loads(bench("-p 2-8*2,0 -p 3-7+4 -n 1-2 -pg 5,6 -d 0,40 -t 1,2 -r 1 -o json").stdout)
    tests = [(2, 0), (4, 0), (8, 0), (3, 0), (7, 0), (0, 1), (0, 2), (5, 6)]
    assert [(row["n_threads"], row["n_depth"], row["n_prompt"], row["n_gen"]) for row in results] == [
        (threads, depth, *test) for threads in (1, 2) for depth in (0, 40) for test in tests
    ]


def test_statistics_follow_from_the_samples(bench):
    prompt, generation = map(json.loads, bench("-p 9 -n 4 -r 3 -o jsonl").stdout.splitlines())
    for row, tokens in ((prompt, 9), (generation, 4)):
        assert len(row["samples_ns"]) == 3
        assert row["samples_ts"] == pytest.approx([1e9 * tokens / time for time in row["samples_ns"]])
        assert row["avg_ts"] == pytest.approx(statistics.mean(row["samples_ts"]))
        assert row["stddev_ts"] == pytest.approx(statistics.stdev(row["samples_ts"]))
    assert prompt["weights_gb_per_s"] is None
    # This model's embedding table is its output matrix too, so a token reads every weight.
    assert generation["weights_gb_per_s"] == pytest.approx(generation["avg_ts"] * generation["model_size"] / 1e9)


def test_the_table(bench):
    result = bench("-p 4 -n 2 -pg 3,2 -d 30 -r 2 -ngl 0 -fa 1 -ctk f16 -ctv F16")
    assert result.stderr.startswith("device cpu: ")
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()[:5]]
    assert header == ["model", "size", "params", "backend", "ngl", "threads", "fa", "test", "t/s", "GB/s"]
    assert [row[-3] for row in rows] == ["pp4 @ d30", "tg2 @ d30", "pp3+tg2 @ d30"]
    assert all(re.fullmatch(r"\d+\.\d\d ± \d+\.\d\d", row[-2]) for row in rows)


def test_csv_with_several_models_and_batches(bench, models):
    rows = list(csv.DictReader(bench(f"-m {models / 'qwen3'} -p 9 -n 0 -b 8 -ub 2,4 -r 1 -o csv").stdout.splitlines()))
    assert [(row["model_type"].split()[0], row["n_batch"], row["n_ubatch"]) for row in rows] == [
        (name, "8", size) for name in ("gemma3", "qwen3") for size in "24"
    ]


def test_steps_and_cache_formats_are_lists(bench):
    rows = json.loads(bench("-p 0 -n 7 --step 1,4 -ctk f16,q8_0 -ctv Q8_0 -r 1 -o json").stdout)
    assert [(row["type_k"], row["type_v"], row["n_step"], row["n_gen"]) for row in rows] == [
        (keys, "q8_0", *test) for keys in ("f16", "q8_0") for test in ((1, 7), (4, 8))
    ]
    assert rows[1]["step_ms"] == pytest.approx(rows[1]["samples_ns"][0] / 2e6)
    assert re.search(r"type_k.*ms/step(?s:.*)q8_0 .* tg8 by 4", bench("-p 0 -n 8 --step 4 -ctk q8_0 -r 1").stdout)


def test_a_profile_accounts_for_the_time_and_the_work(tovrin, hybrid):
    args = ["bench", hybrid, "-p", 0, "-n", 3, "-d", 20, "-r", 2, "--profile"]
    (row,) = json.loads(tovrin(*args, "-o", "json").stdout)
    ops = row["profile"]["ops"]
    assert sum(op["ns"] for op in ops) == pytest.approx(statistics.mean(row["samples_ns"]))
    assert all(limit > 0 for limit in row["profile"]["limits"].values())

    def total(name, field):
        return sum(op[field] for op in ops if op["op"] == name)

    tensors = json.loads(tovrin("inspect", hybrid, "--json").stdout)["tensors"]
    stacks = [tensor for tensor in tensors if len(tensor["shape"]) == 3]
    stack_bytes = sum(stack["bytes"] for stack in stacks)
    assert total("experts", "bytes") == 3 * stack_bytes * 2 / 8
    assert total("experts", "operations") == 3 * 4 * 2 * (3 * 256 * 256 * 2)
    assert total("delta_net", "calls") == 3 * 3
    # Every run starts at the depth again, with 2 heads of 256.
    assert total("attention", "operations") == (21 + 22 + 23) * 2 * 256 * 4
    table_bytes = next(tensor["bytes"] for tensor in tensors if tensor["name"] == "token_embd.weight")
    read_bytes = row["model_size"] - table_bytes - stack_bytes * 6 / 8
    assert row["weights_gb_per_s"] == pytest.approx(row["avg_ts"] * read_bytes / 1e9)
    assert re.search(r"\| experts +\| Q4_0 +\| +12 \|(?s:.*)\| limit ", tovrin(*args).stdout)


def test_the_context_grows_to_the_test_unless_it_is_given(tovrin, models, bench):
    assert "tg1 @ d600" in bench("-p 0 -n 1 -d 600 -r 1").stdout
    assert "has 100 tokens, but the context holds 64" in tovrin.error(
        "bench", models / "llama", "-p", 100, "-n", 1, "-c", 64
    )


def test_every_model_is_found_before_any_is_measured(tovrin, models):
    result = tovrin("bench", models / "llama", "-m", "/no/such.gguf", "-p", 1, "-n", 1, status=1)
    assert "/no/such.gguf" in result.stderr
    assert result.stdout == ""


def test_json_keeps_the_finished_tests_after_ctrl_c(tovrin, models):
    process = tovrin.start(
        "bench", models / "llama", "-p", 0, "-n", 300, "-t", 1, "-t", "2," * 2000 + "2", "-o", "json"
    )
    for line in process.stderr:
        if b"2 threads" in line:
            break
    process.send_signal(signal.SIGINT)
    assert json.loads(tovrin.finish(process, status=130).stdout)[0]["n_threads"] == 1
