"""Stands in for the worker processes, in tests that are not about them or about the summary's picture."""

import pickle

from bot.comparisons import process_calls, trends

# A picture of one pixel.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c63f80f0001010100b138f6140000000049454e44ae426082"
)


class InProcess:
    """Arguments and results are pickled, as they are on their way to a real worker."""

    async def run(self, function, *arguments):
        function, arguments = _copied((function, arguments))
        return PNG if function in (process_calls.draw, trends.draw) else _copied(function(*arguments))


def _copied(value):
    return pickle.loads(pickle.dumps(value))
