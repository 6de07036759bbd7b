"""A vLLM platform plugin that runs conda-forge's CUDA build of vLLM on CPU PyTorch.

vLLM finds it through cpu_shim-1.dist-info when this folder is on PYTHONPATH.
"""


def register():
    import transformers.tokenization_utils_base  # noqa: F401 (it must see the packages as missing)
    from absent import stand_in_for

    stand_in_for("mistral_common", "cv2", "numba", "diskcache", "watchfiles")
    return "cpu_shim_platform.ShimPlatform"
