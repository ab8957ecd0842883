"""All use of Hugging Face's `transformers`. No code from a hub or a model folder is ever run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn

from a3net.errors import InputError


class Description(NamedTuple):
    """All of a pretrained encoder but its weights, as JSON."""

    encoder: dict[str, Any]  # its config.json
    tokenizer: dict[str, Any]  # its tokenizer.json
    unknown_token: int
    positions: int  # the most tokens that it reads at once
    token_types: bool


def fetch_description(name: str) -> Description:
    with _loading(name) as library:
        config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        encoder = _plain(json.loads(config.to_json_string(use_diff=False)))
        tokenizer = library.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"The tokenizer of '{name}' gives no offsets, which answers need.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"'{name}' has no tokenizer. It needs tokenizer.json or vocab.txt.")
    # RoBERTa's positions start at 2.
    positions = min(tokenizer.model_max_length, encoder.get("max_position_embeddings", 514) - 2)
    return Description(
        encoder,
        json.loads(tokenizer.backend_tokenizer.to_str()),
        tokenizer.unk_token_id or 0,
        positions,
        encoder.get("type_vocab_size", 0) > 1,
    )


def fetch_weights(name: str, encoder: nn.Module) -> None:
    """Put the pretrained weights into `encoder`."""
    with _loading(name) as library:
        pretrained, report = library.AutoModel.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    wanted, weights = encoder.state_dict(), pretrained.state_dict()
    if missing := sorted(wanted.keys() & set(report["missing_keys"])):
        raise InputError(f"'{name}' lacks {len(missing)} of its weights, such as {missing[0]}.")
    encoder.load_state_dict({key: weights[key] for key in wanted})


def build_encoder(settings: dict[str, Any]) -> Any:
    """With random weights, and without the hub."""
    library = _library()
    config = library.AutoConfig.for_model(**_plain(settings))
    encoder = library.AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
    if hasattr(encoder, "pooler"):
        encoder.pooler = None
    return encoder


def build_tokenizer(settings: dict[str, Any]) -> Any:
    _library()
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(json.dumps(settings))
    except Exception as error:  # it raises nothing narrower
        raise ValueError(f"the tokenizer: {error}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is only text
    return tokenizer


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the entries that name code or kernels to fetch. It must be a BERT-like encoder."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    kind = settings.get("model_type")
    if kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES or settings.get("is_encoder_decoder"):
        raise InputError(f"model.pretrained must be an encoder like BERT, and '{kind}' is not.")
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith("_") and not key.endswith(("implementation", "auto_map"))
    }


def _library() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            "model.kind=transformer needs Hugging Face's library. Install it with: "
            "pip install '.[transformers]' in the project's folder"
        ) from error
    return transformers


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    """The library, without its progress bars and its list of the heads that are left out."""
    library = _library()
    logging = library.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield library
    except InputError:
        raise
    except Exception as error:  # the hub, JSON and safetensors each have their own
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "It needs code of its own, which is never run."
        raise InputError(
            f"Cannot load model.pretrained='{name}'. {cause} Give a name on the Hugging Face hub, "
            "or a folder with config.json, a tokenizer and model.safetensors."
        ) from error
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
