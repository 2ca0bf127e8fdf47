"""`runcompare serve` with short leases and waits, so that a crash is over in seconds."""

import asyncio
import logging

from bot.delivery.attempt import Timing
from handlers.app import serve
from handlers.startup.logs import start_logging
from handlers.startup.settings import load_settings

if __name__ == "__main__":
    start_logging(logging.INFO)
    timing = Timing(send_timeout=3, lease=6, poll=0.3, first_retry=0.1, longest_retry=1, pace=0.05)
    asyncio.run(serve(load_settings(), "127.0.0.1", timing))
