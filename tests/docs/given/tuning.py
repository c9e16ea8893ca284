from pathlib import Path

Path("shapes.csv").write_text("m,n,k\n35,704,2048\n")
