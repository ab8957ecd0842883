"""What every implementation of the kernels offers. `reference` documents each."""

from contextlib import AbstractContextManager
from typing import Protocol

from torch import Tensor

from a3net.nn.packing import Packing


class Kernels(Protocol):
    NAME: str

    def sru_layer(
        self, x: Tensor, weight: Tensor, projection: Tensor | None, bias: Tensor, scale: float,
        rate: float, site: int, rows: Packing,
    ) -> Tensor: ...  # fmt: skip
    def dropout(self, x: Tensor, rate: float, site: int, rows: Packing) -> Tensor: ...
    def dropped_linear(
        self, x: Tensor, weight: Tensor, rate: float, site: int, rows: Packing
    ) -> Tensor: ...
    def attend(
        self, a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing
    ) -> tuple[Tensor, Tensor]: ...
    def pool(self, x: Tensor, salience: Tensor, bonus: Tensor, rows: Packing) -> Tensor: ...
    def max_pool(self, x: Tensor, rows: Packing) -> Tensor: ...
    def adadelta(self, state: list[list[Tensor]], lr: float, rho: float, eps: float) -> None: ...
    def weight_cache(self) -> AbstractContextManager[None]: ...
