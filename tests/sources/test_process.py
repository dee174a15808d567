import os
import sys

import pytest

from bot.errors import InputError
from bot.sources import process


@pytest.mark.parametrize(
    ("code", "timeout", "cause"),
    [("import time; time.sleep(600)", 0.2, "took longer"), ("while True: print('x' * 9999)", 60, "printed more")],
)
def test_a_program_is_stopped_at_its_limits(code, timeout, cause):
    with pytest.raises(InputError, match=cause):
        process.run([sys.executable, "-c", code], env=os.environ, timeout=timeout, max_output=1 << 20)
