"""Lone surrogates, which stand for undecodable bytes and cannot be encoded."""

import re

SURROGATE = re.compile("[\ud800-\udfff]")
