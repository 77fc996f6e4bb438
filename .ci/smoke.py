"""What `make oldest` runs: every method and task under its smoke preset, and the commands around them."""

import tempfile
from pathlib import Path

import fprl
from fprl.jobs.notebooks import SMOKE_PHANTOM, run_notebook
from fprl.jobs.presets import all_presets, is_smoke
from fprl.phantom.dataset import make_phantom


def main(out: Path) -> None:
    data = make_phantom(out / "phantom", **SMOKE_PHANTOM)
    corpus = fprl.prepare(data, out / "corpus")
    for preset in filter(is_smoke, all_presets()):
        fprl.pretrain(corpus, out / preset, preset, steps=2)
    for task in fprl.TASKS:
        run = fprl.finetune(task, data, out / task, out / "smoke", "smoke", steps=2, validations=1)
        fprl.predict(run, min((data / "videos").iterdir()), out / f"{task}-predicted")
        fprl.evaluate(run, corpus, out / f"{task}-evaluated")
        if task not in ("phases", "activities"):  # the oldest torch cannot export their recurrent layers
            fprl.export(run, out / f"{task}.onnx")
    settings = {"data": str(data), "out": str(out / "notebook"), "preset": "smoke", "steps": 2}
    run_notebook("pretrain", out / "pretrain.ipynb", **settings)
    print("All smoke presets ran.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
