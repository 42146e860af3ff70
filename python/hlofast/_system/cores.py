"""Whether the parse of a large text may use a second thread."""

import os
import sys
import threading


def may_use_helper() -> bool:
    """Not in a worker thread or process: whoever started that has already shared out the cores."""
    processes = sys.modules.get("multiprocessing.process")
    if processes and processes.parent_process():
        return False
    return threading.current_thread() is threading.main_thread() and os.environ.get("HLOFAST_THREADS") != "1"
