"""Install models into Ollama. A rerun skips finished downloads and installed models."""

import json
import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from tqdm.auto import tqdm

from harness_lab import settings
from harness_lab.errors import Unavailable
from harness_lab.models.ollama_server import OllamaServer

if TYPE_CHECKING:
    from ollama import ProgressResponse

logger = logging.getLogger(__name__)
TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class ReferenceModel:
    """A checkpoint on huggingface.co, and how to convert it.

    Attributes:
        repository: The repository's name.
        revision: A commit hash or a branch.
        quantization: The GGUF type of the weight matrices.
        template_files: The files in `TEMPLATE_DIRECTORY` that make up its Ollama chat template.
        stop_sequences: Text that ends a reply.
        optional: Whether `setup` installs it only when it is named.
    """

    repository: str
    revision: str
    quantization: str = "Q8_0"
    template_files: tuple[str, ...] = ()
    stop_sequences: tuple[str, ...] = ()
    optional: bool = False

    def read_template(self) -> str:
        paths = [TEMPLATE_DIRECTORY / name for name in self.template_files]
        return "".join(path.read_text(encoding="utf-8") for path in paths)


GRANITE_MODEL = "harness-lab-granite"
SMOLLM3_MODEL = "harness-lab-3b"
_SMOLLM2 = ReferenceModel(
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "a10cc1512eabd3dde888204e902eca88bddb4951",
    template_files=("chatml.tmpl",),
    stop_sequences=("<|im_end|>", "<|im_start|>"),
)
REFERENCE_MODELS = {
    "harness-lab-360m": _SMOLLM2,
    settings.SMOLLM2_135M_MODEL: replace(
        _SMOLLM2,
        repository="HuggingFaceTB/SmolLM2-135M-Instruct",
        revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
    ),
    settings.SMOLLM2_1_7B_MODEL: replace(
        _SMOLLM2,
        repository="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision="31b70e2e869a7173562077fd711b654946d38674",
        optional=True,
    ),
    settings.EMBEDDING_MODEL: ReferenceModel(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        quantization="F16",
    ),
    GRANITE_MODEL: ReferenceModel(
        "ibm-granite/granite-4.0-350m",
        "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        template_files=("json.tmpl", "granite.tmpl"),
        stop_sequences=("<|end_of_text|>", "<|start_of_role|>"),
    ),
    SMOLLM3_MODEL: ReferenceModel(
        "HuggingFaceTB/SmolLM3-3B",
        "main",
        quantization="Q4_0",
        template_files=("json.tmpl", "smollm3.tmpl"),
        stop_sequences=("<|im_end|>", "<|im_start|>"),
        optional=True,
    ),
}
REQUIRED_MODELS = tuple(name for name, model in REFERENCE_MODELS.items() if not model.optional)


def list_missing_models(server: OllamaServer) -> list[str]:
    """Return the names in `REQUIRED_MODELS` that `server` does not have."""
    installed = server.list_digests()
    return [name for name in REQUIRED_MODELS if name not in installed]


def install_model(server: OllamaServer, name: str) -> None:
    """Convert and import a reference model, or pull any other `name` from Ollama's library."""
    reference_name = name.lower().removesuffix(":latest")
    if reference_name in REFERENCE_MODELS:
        _import_model(server, reference_name)
    else:
        _pull_model(server, name)


def download_checkpoint(model: ReferenceModel) -> Path:
    """Download `model` into the Hugging Face cache, and return its directory."""
    from huggingface_hub import snapshot_download

    try:
        checkpoint = Path(
            snapshot_download(
                model.repository,
                revision=model.revision,
                allow_patterns=["*.json", "*.jinja", "vocab.txt", "model*.safetensors"],
                ignore_patterns=["onnx/*", "openvino/*"],
            )
        )
        _check_checkpoint(checkpoint)
    except Exception as error:  # the hub raises its own errors, its HTTP library's and OSError
        raise Unavailable(
            f"Could not download {model.repository} from huggingface.co: "
            f"{_describe_error(error)}. Correct that and run the command again; "
            "finished files are kept."
        ) from error
    return checkpoint


def _check_checkpoint(checkpoint: Path) -> None:
    """Raise FileNotFoundError for a partial download, which the hub returns when it is offline."""
    index_path = checkpoint / "model.safetensors.index.json"
    shard_names = ["model.safetensors"]
    if index_path.exists():
        shard_names = json.loads(index_path.read_bytes())["weight_map"].values()
    for name in ("config.json", "tokenizer.json", *shard_names):
        if not (checkpoint / name).exists():
            raise FileNotFoundError(f"{name} is not in the cache, and the hub is unreachable")


def _describe_error(error: BaseException) -> str:
    """Return the type and message of the root cause, which the hub wraps in general errors."""
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"


def _import_model(server: OllamaServer, name: str) -> None:
    from harness_lab.models.convert import write_gguf

    model = REFERENCE_MODELS[name]
    checkpoint = download_checkpoint(model)
    # The path is constant, so that the next run deletes what a killed process left there.
    work_directory = settings.get_cache_directory() / "converting"
    gguf_path = work_directory / "model.gguf"
    with FileLock(work_directory.with_suffix(".lock")):
        try:
            logger.info("Converting %s to %s at %s", checkpoint, gguf_path, model.quantization)
            work_directory.mkdir(parents=True, exist_ok=True)
            write_gguf(checkpoint, gguf_path, model.quantization)
            with server.translate_errors(name):
                progress = server.client.create(
                    name,
                    files={gguf_path.name: server.client.create_blob(gguf_path)},
                    template=model.read_template() or None,
                    parameters={"stop": model.stop_sequences} if model.stop_sequences else None,
                    stream=True,
                )
                _show_progress(name, progress)
        except OSError as error:
            raise Unavailable(
                f"Could not convert {name} in {work_directory}: {_describe_error(error)}. "
                "Free disk space, or set HARNESS_LAB_CACHE to another directory."
            ) from error
        finally:
            shutil.rmtree(work_directory, ignore_errors=True)


def _pull_model(server: OllamaServer, name: str) -> None:
    server.list_digests()  # raises its own error if the server is down
    try:
        with server.translate_errors(name):
            _show_progress(name, server.client.pull(name, stream=True))
        server.get_digest(name)
    except Unavailable as error:
        reason = getattr(error.__context__, "error", "the download stopped early")
        raise Unavailable(
            f"Ollama could not pull {name!r} ({reason}); check the name and the connection, "
            "then run the command again."
        ) from error


def _show_progress(name: str, progress: Iterable["ProgressResponse"]) -> None:
    layers: dict[str | None, tuple[int, int]] = {}
    with tqdm(desc=name, unit="B", unit_scale=True, leave=False) as bar:
        for update in progress:
            if update.total:
                layers[update.digest] = (update.completed or 0, update.total)
                bar.n, bar.total = (sum(column) for column in zip(*layers.values(), strict=True))
            bar.set_postfix_str(update.status or "")
