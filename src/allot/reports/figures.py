"""What all figures share: size, style, and the way into a file or a page."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 4.8  # inches: at this width, text is still legible when a phone shows the figure at 340 pixels
OURS, THEIRS = "#1d6fb8", "#c2410c"
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,  # a `$` in a user's name is no formula
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def new_figure(height: float, **options: Any) -> Figure:
    from matplotlib.figure import Figure  # slow to import

    return Figure((WIDTH, height), layout="constrained", **options)


@contextmanager
def chart(height: float = 3.3) -> Iterator[Axes]:
    """Axes to draw on and to save, both within the block: the style applies only there."""
    from matplotlib import rc_context

    with rc_context(STYLE):
        yield new_figure(height).subplots()


def label_axes(axes: Axes, x: str, y: str, y_is_share: bool) -> None:
    from matplotlib.ticker import EngFormatter, PercentFormatter

    axes.set(xlabel=x, ylabel=y)
    axes.set_xlim(left=0)
    axes.locator_params(nbins=5)
    if x == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if y_is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def encoded(figure: Any, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{MEDIA_TYPES[kind]};base64,{base64.b64encode(content).decode()}"
