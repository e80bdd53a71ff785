"""Read baskets from a directory of text files and write running totals per product to another."""

import tempfile
from pathlib import Path

from tailrace.common import Encoder, Types, WatermarkStrategy
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import (
    BucketAssigner,
    FileSink,
    FileSource,
    OutputFileConfig,
    StreamFormat,
)

# No product is in both files, so the totals do not depend on which file is read first.
FILES = {
    "drinks.txt": "# till 1\ntea*2 café*1\n\nTEA*3\ncafé*4 tea*0\n",
    "food.txt": "# till 2\nbread*1 jam*2\nbread*5",
    ".unfinished.txt": "tea*1000\n",
}


def split_basket(line):
    for entry in line.split():
        product, count = entry.split("*")
        yield product, int(count)


def main(folder):
    (folder / "in").mkdir()
    for name, text in FILES.items():
        (folder / "in" / name).write_text(text, encoding="utf-8")
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(folder / "in"))
    sink = (
        FileSink.for_row_format(str(folder / "out"), Encoder.simple_string_encoder())
        .with_bucket_assigner(BucketAssigner.base_path_bucket_assigner())
        .with_output_file_config(OutputFileConfig.builder().with_part_prefix("totals").with_part_suffix(".txt").build())
    )

    (
        env.from_source(source.process_static_file_set().build(), WatermarkStrategy.no_watermarks(), "baskets")
        .filter(lambda line: not line.startswith("#"))
        .map(lambda line: line.lower())
        .flat_map(split_basket, Types.TUPLE([Types.STRING(), Types.INT()]))
        .filter(lambda entry: entry[1] > 0)
        .key_by(lambda entry: entry[0], Types.STRING())
        .reduce(lambda total, entry: (total[0], total[1] + entry[1]))
        .map(lambda total: f"{total[0]}={total[1]}", Types.STRING())
        .sink_to(sink.build())
    )
    env.execute("basket totals")

    files = list((folder / "out").iterdir())
    print("only finished parts:", all(file.match("totals-*.txt") for file in files))
    for line in sorted(line for file in files for line in file.read_text(encoding="utf-8").splitlines()):
        print(line)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
