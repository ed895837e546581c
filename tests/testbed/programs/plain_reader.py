"""An ordinary script over memory-mapped .npy files. It knows nothing of Tender.

Its arguments are the folder, and how long each step sleeps in place of a GPU's work.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
from torch.utils.data import ConcatDataset, DataLoader


def main(folder, step_seconds):
    rows = ConcatDataset([np.load(file, mmap_mode="r") for file in sorted(Path(folder).glob("*.npy"))])
    loader = DataLoader(rows, batch_size=32, shuffle=True, collate_fn=np.stack)
    for step, batch in enumerate(itertools.chain.from_iterable(itertools.repeat(loader))):
        time.sleep(step_seconds)
        if step % 5 == 0:
            print(f"step {step} loss {batch[:, ::1024].mean():.3f}")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
