import io
from pathlib import Path


async def recorded(source, path: Path) -> Path:
    """Writes what `whypending snapshot` would."""
    out = io.BytesIO()
    await source.record(out)
    path.write_bytes(out.getvalue())  # noqa: ASYNC240
    return path
