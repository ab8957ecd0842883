"""Messages and progress, on standard error. Users' text is never read as markup."""

from rich.console import Console

messages = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    messages.print(message, soft_wrap=True)


def warn(message: str) -> None:
    messages.print(f"Warning: {message}", style="yellow", soft_wrap=True)
