"""The figures of a benchmark that serves networks."""

import dataclasses
import json
import shutil
import subprocess
import time

ON_GPU = shutil.which("nvidia-smi") is not None
MODES = ("eager", "compiled")  # of the peer


class Report:
    def __init__(self, path):
        self.path, self.figures, self.start = path, {}, time.monotonic()

    def add(self, name, figure):
        figure = dataclasses.asdict(figure) if dataclasses.is_dataclass(figure) else figure
        self.figures[name] = figure
        parts = figure if isinstance(figure, dict) else {"": figure}
        text = "  ".join(f"{key} {value:.5g}" for key, value in parts.items())
        print(f"{time.monotonic() - self.start:4.0f} s  {name:44} {text}", flush=True)
        if self.path:
            self.path.write_text(json.dumps(self.figures, indent=1))

    def add_ratio(self, name, our_name, peer_name):
        rates = [self.figures.get(f"{peer_name}, {mode}", {}).get("rate", 0) for mode in MODES]
        if our_name in self.figures and max(rates):
            self.add(f"ratio: {name}", self.figures[our_name]["rate"] / max(rates))


def gpu_mebibytes():
    if not ON_GPU:
        return 0
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query))
