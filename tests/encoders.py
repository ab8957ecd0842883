"""Tiny random encoders, saved as Hugging Face's library saves them."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}


def write_bert(folder, characters, cased=False, **settings):
    symbols = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "play", "##ing", *"[]", *characters]
    vocabulary = {symbol: id for id, symbol in enumerate(dict.fromkeys(symbols))}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=not cased).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(vocabulary), **SIZES | settings)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return folder


def write_roberta(folder, **settings):
    """Its tokens are bytes, so a Chinese character has three."""
    bytewise = ByteLevelBPETokenizer()
    bytewise.train_from_iterator([], special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    vocabulary = bytewise.get_vocab()
    transformers.RobertaTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.RobertaConfig(
        vocab_size=len(vocabulary), type_vocab_size=1, **SIZES | settings
    )
    transformers.RobertaModel(config).save_pretrained(folder)
    return folder


def write_with_vocabulary(folder, kind, characters):
    """Any kind of encoder, with BERT's vocab.txt and no word of which tokenizer reads it."""
    symbols = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(symbols), **SIZES)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(symbols), "utf-8")
    return folder


def write_reader(folder, kind="bert", characters="天地", **settings):
    """With the library's answer head. Its weights are large, so that logits differ clearly."""
    if kind in ("roberta", "longformer"):
        write_roberta(folder)
        settings = {"type_vocab_size": 1} | settings
    else:
        write_bert(folder, characters, cased=True)
    size = transformers.AutoConfig.from_pretrained(folder).vocab_size
    settings = SIZES | {"vocab_size": size, "initializer_range": 0.5} | settings
    config = transformers.AutoConfig.for_model(kind, **settings)
    torch.manual_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(folder)
    return folder
