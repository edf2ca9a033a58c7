"""`python -m bench.gpu`: test, sanitize and time the CUDA path, and write one report."""

import argparse
import os
import sys
import time
from pathlib import Path

from .jobs import ROOT, Outcome, run_stage
from .stages import STAGES, USUAL, jobs_of


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__.partition(": ")[2])
    parser.add_argument(
        "parts", nargs="*", default=USUAL, help=f"stages ({', '.join(STAGES)}) or jobs, such as speed/warp"
    )
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu-report.md", help="where to write it")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is a rehearsal")
    parser.add_argument("--quick", action="store_true", help="tiny sizes and no torch.compile, for a rehearsal")
    parser.add_argument("--seconds", type=float, default=465, help="stop whatever still runs after this long")
    options = parser.parse_args()
    os.environ.setdefault("MFSR_CACHE_DIR", str(ROOT / "build" / "kernel-cache"))

    offered = {stage: jobs_of(stage, options.device, options.quick) for stage in STAGES}
    for part in options.parts:
        if not any(job.is_in(part) for jobs in offered.values() for job in jobs):
            parser.error(f"there is no stage or job {part}; the stages are {', '.join(STAGES)}")
    chosen = {stage: [job for job in jobs if any(map(job.is_in, options.parts))] for stage, jobs in offered.items()}
    shares = {stage: STAGES[stage] for stage, jobs in chosen.items() if jobs}

    rehearsal = options.quick or options.device == "cpu"
    outcomes: list[Outcome] = []
    end = time.monotonic() + options.seconds
    options.report.parent.mkdir(parents=True, exist_ok=True)
    for stage in list(shares):
        seconds = (end - time.monotonic()) * shares[stage] / sum(shares.values())  # what one leaves, the rest get
        del shares[stage]
        for outcome in run_stage(chosen[stage], seconds):
            print(outcome.summary, flush=True)
            outcomes.append(outcome)
            options.report.write_text(_report(outcomes, rehearsal))
    failed = sum(outcome.failed for outcome in outcomes)
    print(f"\n{failed} of {len(outcomes)} jobs failed. The report is {options.report}")
    return 1 if failed else 0


def _report(outcomes: list[Outcome], rehearsal: bool) -> str:
    note = "A rehearsal: its times say nothing about the targets.\n\n" * rehearsal
    summary = "\n".join(outcome.summary for outcome in outcomes)
    details = "".join(f"\n## {outcome.name}\n\n```\n{outcome.output}\n```\n" for outcome in outcomes if outcome.output)
    return f"# mfsr: python -m bench.gpu {' '.join(sys.argv[1:])}\n\n{note}```\n{summary}\n```\n{details}"


if __name__ == "__main__":
    sys.exit(main())
