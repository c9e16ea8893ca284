"""Adds a column of sentence embeddings to Parquet files, on a Ray cluster with a ckd on each node.

python3 ray_embed.py texts/ embedded/ --workers 16
"""

import argparse

import minilm
import pyarrow as pa
import ray

ray.cloudpickle.register_pickle_by_value(minilm)  # so the nodes need no copy of that file


class AddEmbeddings:
    """An actor. It asks Ray for no GPU: all of a node's actors share that node's daemon."""

    def __init__(self, column: str) -> None:
        self.column, self.embedder = column, minilm.Embedder()

    def __call__(self, rows: pa.Table) -> pa.Table:
        texts = rows[self.column].to_pylist()
        found = iter(self.embedder.embed([text for text in texts if text is not None]))
        vectors = [None if text is None else next(found) for text in texts]
        return rows.append_column("embedding", pa.array(vectors, pa.list_(pa.float32())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", help="a Parquet file or folder that every node can read")
    parser.add_argument("output", help="a new folder that every node can write")
    parser.add_argument("--column", default="text")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    rows = ray.data.read_parquet(options.input)
    schema = rows.schema().base_schema
    texts = [each.name for each in schema if each.type in (pa.string(), pa.large_string())]
    if options.column not in texts:
        parser.error(f"there is no column of text named {options.column}; there are {texts}")
    if "embedding" in schema.names:
        parser.error("the input already has a column named embedding")
    rows.map_batches(
        AddEmbeddings,
        fn_constructor_args=[options.column],
        batch_format="pyarrow",
        batch_size=minilm.MAX_TEXTS,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
    ).write_parquet(options.output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()
