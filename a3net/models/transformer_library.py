"""All use of Hugging Face's `transformers`. No code from a hub or a model folder is ever run."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import nn

from a3net.errors import InputError
from a3net.models import hub, pretrained_files

_FILES_ONLY = {"trust_remote_code": False, "local_files_only": True}
_RESERVED_TOKEN = re.compile(r"\[.+\]|<.+>")  # such as [UNK] and <S>


class Description(NamedTuple):
    """All of a pretrained encoder but its weights, as JSON."""

    encoder: dict[str, Any]  # its config.json
    tokenizer: dict[str, Any]  # its tokenizer.json
    unknown_token: int
    positions: int  # the most tokens that it reads at once
    token_types: bool


def fetch_description(name: str, setting: str = "model.pretrained") -> Description:
    """Errors name the `setting` that asked for it."""
    folder = hub.fetch_encoder(name, setting)
    description = read_description(folder, f"Cannot load {setting}='{name}'.")
    return description._replace(tokenizer=_folded_like_its_vocabulary(description.tokenizer))


def read_description(folder: Path, failure: str) -> Description:
    """With the tokenizer as it was published. Errors start with `failure`."""
    name = pretrained_files.name_of(folder)
    with _loading(failure) as library:
        config = library.AutoConfig.from_pretrained(folder, **_FILES_ONLY)
        encoder = _plain(json.loads(config.to_json_string(use_diff=False)), f"{failure} It")
        tokenizer, saved = _open_tokenizer(name, folder)
    largest = max(tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False).values())
    if largest >= encoder.get("vocab_size", largest + 1):
        raise InputError(
            f"The tokenizer of '{name}' has {largest + 1} tokens, and the encoder has embeddings "
            f"for {encoder['vocab_size']}. They are not of the same model."
        )
    # RoBERTa's positions start at 2.
    positions = min(tokenizer.model_max_length, encoder.get("max_position_embeddings", 514) - 2)
    has_types = encoder.get("type_vocab_size", 0) > 1
    return Description(encoder, saved, tokenizer.unk_token_id or 0, positions, has_types)


def _open_tokenizer(name: str, folder: Path) -> tuple[Any, dict[str, Any]]:
    """The tokenizer, and its JSON. One that runs Python code, as RoFormer's does, has none."""
    library, has_word_pieces = _library(), (folder / "vocab.txt").exists()
    unfit = f"The tokenizer of '{name}' runs Python code, so it cannot be saved with a model."
    if has_word_pieces:
        unfit += (
            ' To cut text as BERT does instead, put "tokenizer_class": "BertTokenizer" in the '
            "tokenizer_config.json of a copy."
        )
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **_FILES_ONLY)
    except ImportError as error:
        if has_word_pieces:  # the missing package would cut the words; otherwise it reads a file
            raise InputError(unfit) from error
        raise
    if _lacks_files(tokenizer, folder) and has_word_pieces:  # as Chinese ALBERTs are published
        tokenizer = library.BertTokenizer.from_pretrained(folder, **_FILES_ONLY)
    if _lacks_files(tokenizer, folder):
        raise InputError(f"'{name}' has no tokenizer. It needs tokenizer.json or vocab.txt.")
    try:
        return tokenizer, json.loads(tokenizer.backend_tokenizer.to_str())
    except Exception as error:  # it raises nothing narrower
        raise InputError(unfit) from error


def _lacks_files(tokenizer: Any, folder: Path) -> bool:
    """The library then makes one that knows only its special tokens."""
    files = "tokenizer.json", *tokenizer.vocab_files_names.values()
    return not any((folder / file).exists() for file in files if file != "tokenizer_config.json")


def _folded_like_its_vocabulary(saved: dict[str, Any]) -> dict[str, Any]:
    """Drops capitals or accents where no token has any, as their words would all be unknown."""
    from tokenizers.normalizers import BertNormalizer

    tokenizer = build_tokenizer(saved)
    own = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    letters = {
        character
        for token in tokenizer.get_vocab(with_added_tokens=False)
        if not _RESERVED_TOKEN.fullmatch(token)
        for character in token
        if unicodedata.category(character)[0] in "LM"
    }
    nothing = dict.fromkeys(
        ["clean_text", "handle_chinese_chars", "lowercase", "strip_accents"], False
    )
    for option, example in ("lowercase", "A"), ("strip_accents", "é"):
        settings = nothing | {option: True}
        fold = BertNormalizer(**settings).normalize_str
        if fold(own(example)) != own(example) and all(fold(c) == c for c in letters):
            steps = [saved["normalizer"], {"type": "BertNormalizer", **settings}]
            normalizer = {"type": "Sequence", "normalizers": list(filter(None, steps))}
            saved = saved | {"normalizer": normalizer}
    return saved


def fetch_weights(name: str, encoder: nn.Module, setting: str = "model.pretrained") -> None:
    """Put the pretrained weights into `encoder`."""
    folder = hub.fetch_encoder(name, setting)
    with _loading(f"Cannot load {setting}='{name}'.") as library:
        pretrained, report = library.AutoModel.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, **_FILES_ONLY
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
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = nn.Identity()  # its output is not read, but some encoders always call it
    return encoder


def build_reader(settings: dict[str, Any]) -> Any:
    """An encoder under the library's answer head, with random weights."""
    library = _library()
    config = library.AutoConfig.for_model(**_plain(settings))
    reader = library.AutoModelForQuestionAnswering
    return reader.from_config(config, trust_remote_code=False, dtype=torch.float32)


def read_reader(folder: Path, settings: dict[str, Any]) -> Any:
    """Likewise, with every weight from the folder. The library is given tensors, not the folder,
    whose files could name others to load."""
    failure = f"Cannot load '{pretrained_files.name_of(folder)}'."
    pretrained_files.check_weights(folder, failure)
    if "quantization_config" in settings:
        raise InputError(f"{failure} Its weights are quantised. Name the original model.")
    with _loading(failure) as library, torch.random.fork_rng(devices=[]):
        config = library.AutoConfig.for_model(**_plain(settings))
        weights: dict[str, torch.Tensor] = {}
        for file in pretrained_files.weight_files(folder):
            weights |= safetensors.torch.load_file(file)
        if type(config) not in (classes := library.MODEL_FOR_QUESTION_ANSWERING_MAPPING):
            raise pretrained_files.no_answer_head(
                folder, f"transformers has none for {config.model_type}"
            )
        reader, report = classes[type(config)].from_pretrained(
            None,
            config=config,
            state_dict=weights,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # its own error points to a report that is not shown
        )
    if unfit := sorted(key for key, *_ in report["mismatched_keys"]):
        raise InputError(f"{failure} Its config gives other shapes than {unfit[0]} has.")
    missing = sorted(report["missing_keys"])
    if head := [key for key in missing if not key.startswith(f"{reader.base_model_prefix}.")]:
        raise pretrained_files.no_answer_head(folder, f"its weights lack {head[0]}")
    if missing:
        raise InputError(f"{failure} It lacks {len(missing)} of its weights, such as {missing[0]}.")
    return reader


def build_tokenizer(settings: dict[str, Any]) -> Any:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(json.dumps(settings))
    except Exception as error:  # it raises nothing narrower
        raise ValueError(f"the tokenizer: {error}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is only text
    return tokenizer


def _plain(settings: dict[str, Any], setting: str = "The stored encoder") -> dict[str, Any]:
    """Without the entries that name code or kernels to fetch. It must be a BERT-like encoder."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    kind = settings.get("model_type")
    if kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES or settings.get("is_encoder_decoder"):
        raise InputError(f"{setting} must be an encoder like BERT, and '{kind}' is not.")
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith("_") and not key.endswith(("implementation", "auto_map"))
    }


def _library() -> Any:
    import transformers  # it takes seconds

    return transformers


@contextmanager
def _loading(failure: str) -> Iterator[Any]:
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
    except Exception as error:  # JSON, tokenizers and safetensors each have their own
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "It needs code of its own, which is never run."
        raise InputError(
            f"{failure} {cause} Give a name on the Hugging Face hub, "
            "or a folder with config.json, a tokenizer and model.safetensors."
        ) from error
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
