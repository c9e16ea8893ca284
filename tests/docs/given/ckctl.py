"""A published program with a text model's names, an input for it, and shapes to tune."""

from pathlib import Path

import numpy as np

import ckclient

b = ckclient.connect().builder()
ids = b.input("ids", "int64", [b.size("batch", 64), b.size("length", 512)])
b.output("logits", b.take(np.ones((100, 2), np.float32), ids))
b.build().publish("bert")
np.save("ids.npy", np.ones((1, 8), np.int64))
Path("shapes.csv").write_text("m,n,k\n35,704,2048\n")
