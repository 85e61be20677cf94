"""Look for the next speed cliff: race pyfim on random shapes of data, and print the worst.

Each seed draws the number of baskets and items, the density, the skew, any short kits, the kind of itemset,
and how many itemsets to find. The minimum count is the one that `--top` chooses for that many. Every fifth
seed draws long, overlapping kits instead, and asks for closed or maximal itemsets.
"""

import json
import math
import random
import subprocess
import sys

import race

MAX_LINES, MAX_CELLS, MAX_RESULTS = 5e6, 2e8, 10_000_000
ITEMSET_RANGE, KIT_ITEMSET_RANGE = (20_000, 1_000_000), (2000, 30_000)
LIMIT_EXIT_STATUS = 4


def draw_log_uniform(rng, low, high):
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def draw_shape(rng, seed):
    items = draw_log_uniform(rng, 20, 5000)
    size = draw_log_uniform(rng, 3, min(items / 2, 80))
    baskets = draw_log_uniform(rng, 200, min(300_000, MAX_LINES / size, MAX_CELLS / items))
    skew, spread = rng.choice([0, 0.5, 1, 1.3]), rng.choice([0, 0.4, 0.8])
    kits = rng.choice(
        [(0, 0, 0), (draw_log_uniform(rng, 1, 200), draw_log_uniform(rng, 3, 14), rng.choice([0.1, 0.5]))]
    )
    return ":".join(map(str, ("drawn", seed, baskets, items, size, skew, spread, *kits)))


def draw_kit_shape(rng, seed):
    items, baskets = draw_log_uniform(rng, 200, 1000), draw_log_uniform(rng, 200, 20_000)
    size = draw_log_uniform(rng, 2, items / 20)
    kits = rng.randint(2, 3), draw_log_uniform(rng, 40, min(items / 2, 200)), rng.choice([0.2, 0.5])
    return ":".join(map(str, ("drawn", seed, baskets, items, size, 0, 0, *kits, rng.randint(0, 1))))


def find_min_count(program, source, job, top):
    """Return the count that `--top` chooses, for a smaller `top` if ties exceed the result limit."""
    options = ["--top", top, "--max-results", MAX_RESULTS, "--no-rules", "--json", "--quiet"]
    only = [] if job == "itemsets" else ["--only", job]
    process = subprocess.run(list(map(str, [program, "mine", source, *only, *options])), capture_output=True)
    if process.returncode == LIMIT_EXIT_STATUS:
        return find_min_count(program, source, job, top // 4)
    process.check_returncode()
    return json.loads(process.stdout)["min_count"]


def main():
    parser = race.build_parser(__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--shapes", type=int, default=20)
    parser.set_defaults(runs=1, timeout=60, peers=["pyfim-fpgrowth", "pyfim-eclat"])
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    speeds = {}
    for seed in range(args.first_seed, args.first_seed + args.shapes):
        rng = random.Random(seed)
        if seed % 5:
            spec, itemset_range = draw_shape(rng, seed), ITEMSET_RANGE
            job = rng.choice(["itemsets", "itemsets", "closed", "maximal", "generators"])
        else:
            spec, itemset_range = draw_kit_shape(rng, seed), KIT_ITEMSET_RANGE
            job = rng.choice(["closed", "maximal"])
        source = race.prepare_input(spec, args)
        min_count = str(find_min_count(args.fim_sql, source, job, draw_log_uniform(rng, *itemset_range)))
        workload = {"name": f"seed {seed}", "class": "sweep", "job": job, "min_count": min_count}
        workload |= {"min_confidence": "0", "max_size": "0", "expected": ""}
        speeds[f"{spec}, {job} at count {min_count}"] = race.run_race(workload, source, args)
    print("The worst:")
    for shape in sorted(speeds, key=lambda shape: speeds[shape] or 0)[:5]:
        print(f"  {speeds[shape] or 0:.2f}x  {shape}")
    return race.print_summary(list(speeds.values()))


if __name__ == "__main__":
    sys.exit(main())
