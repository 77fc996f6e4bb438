"""What the warm server loads once, so that no test has to."""

import os
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from uuid import uuid4

# Of fprl, only the kernels and the phantom are loaded: a notebook must work with what it imports itself.
LIBRARIES = """
    accelerate av decord einops ipykernel.ipkernel ipykernel.kernelapp ipykernel.debugger jupyter_client
    matplotlib.backends.backend_agg matplotlib.pyplot nbdev.test numba onnx onnxscript openpyxl papermill
    pydantic.fields pydantic.main safetensors.torch scipy.fft scipy.ndimage scipy.sparse.csgraph scipy.spatial
    scipy.stats sklearn.linear_model sklearn.metrics sklearn.model_selection timm torchvision.transforms.v2
""".split()  # noqa: SIM905


def load_kernels() -> None:
    """Run each Numba kernel once, without autograd or a second thread, neither of which survives a fork."""
    import torch

    from fprl.phantom.lifelike import LifelikePhantom
    from fprl.phantom.phantom import Phantom
    from fprl.ssm import block_kernels, scan_cpu

    for seed in range(8):  # the colons that most tests look at
        Phantom(seed, frames=2, size=32)[0]
    LifelikePhantom(0, frames=2, size=32)[0]
    x, row, taps = torch.zeros(1, 1, 16), torch.zeros(16), torch.zeros(5, 16)
    block_kernels.rms_norm(x[0], row, 0.1)
    block_kernels.rms_norm_backward(x[0], row, 0.1, x[0], x[0])
    block_kernels.conv_silu(x, taps, False)
    block_kernels.conv_silu_backward(x, taps, False, x, x)
    inputs = [x, x, torch.zeros(16, 16), x, x, row, x, row]
    _, saved, _ = scan_cpu.forward(inputs, True, False, True)
    scan_cpu.backward(inputs, True, False, saved, x)


def share_frames(folder: Path) -> None:
    """Have each frame of the phantom rendered once for all notebooks, but for those that test the phantom."""
    import numpy as np

    from fprl.phantom.phantom import Phantom, PhantomFrame

    render = Phantom.__getitem__

    def shared(phantom: Phantom, index: int) -> PhantomFrame:
        if Path.cwd().name.endswith("_phantom"):
            return render(phantom, index)
        file = folder / f"{phantom.seed}-{phantom.length}-{phantom.shape[0]}-{len(phantom.polyps)}-{index}.npz"
        if file.exists():
            with np.load(file) as kept:
                return PhantomFrame(kept["image"], kept["surface"], str(kept["phase"]), bool(kept["blurred"]))
        frame, partial = render(phantom, index), folder / f"{uuid4()}.npz"
        np.savez(partial, **vars(frame))
        partial.replace(file)
        return frame

    Phantom.__getitem__ = shared


def preload() -> None:
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or the debugger of ipykernel prints a warning
    import_module("torch")  # before decord, which can crash it otherwise
    for name in LIBRARIES:
        with suppress(ImportError):
            import_module(name)
    try:
        load_kernels()
        share_frames(Path(os.environ["FPRL_TEST_FRAMES"]))
    except Exception:  # the kernels' own notebooks will fail, and say more
        traceback.print_exc()
