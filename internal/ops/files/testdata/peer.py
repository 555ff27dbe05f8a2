"""Checks the checkpoint and the event file that Runnel wrote in a folder, and writes TensorFlow's own there."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.summary_pb2 import Summary
from tensorflow.core.util.event_pb2 import Event

MANY = 12000  # enough entries for an index of several blocks


def check_checkpoint(prefix: str) -> None:
    reader = tf.train.load_checkpoint(prefix)
    np.testing.assert_array_equal(reader.get_tensor("grid"), np.arange(400, dtype=np.float32).reshape(200, 2))
    np.testing.assert_array_equal(reader.get_tensor("words"), [b"", b"two\x00words"])
    np.testing.assert_array_equal(reader.get_tensor("flags"), [True, False])
    for i in range(0, MANY, 997):
        np.testing.assert_equal(reader.get_tensor(f"many/{i}/of/a/name/that/is/long"), i)


def decoded(summary: Summary) -> Summary:
    """Replaces PNG files by their pixels, since encoders differ."""
    for value in summary.value:
        if value.HasField("image"):
            value.image.encoded_image_string = tf.io.decode_png(value.image.encoded_image_string).numpy().tobytes()
    return summary


def check_events(folder: Path) -> None:
    (file,) = folder.glob("events.out.tfevents.*")
    version, *events = (Event.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(file)))
    np.testing.assert_equal(version.file_version, "brain.Event:2")
    values = tf.constant([-1.5, 0, 0.25, 0.25, 1, 0.5])
    # The op has a tensor attribute, which only a graph can take.
    picture = tf.function(lambda: tf.raw_ops.ImageSummary(tag="picture", tensor=tf.reshape(values, [1, 1, 2, 3])))
    wanted = [
        tf.raw_ops.ScalarSummary(tags="loss", values=0.25),
        tf.raw_ops.HistogramSummary(tag="spread", values=values),
        picture(),
        tf.raw_ops.AudioSummaryV2(tag="sound", tensor=tf.reshape(values, [1, 3, 2]), sample_rate=8000.0),
        tf.raw_ops.TensorSummaryV2(tag="raw", tensor=values, serialized_summary_metadata=b"\x12\x01x"),
    ]
    for event, want in zip(events, wanted, strict=True):
        np.testing.assert_equal(event.step, 7)
        np.testing.assert_equal(str(decoded(event.summary)), str(decoded(Summary.FromString(want.numpy()))))


def write_own(folder: Path) -> None:
    grid = np.arange(400, dtype=np.float32).reshape(200, 2)
    prefixes = [str(folder / "parts" / name) for name in "ab"]
    for prefix, start in zip(prefixes, (0, 100), strict=True):
        tf.raw_ops.SaveV2(
            prefix=prefix,
            tensor_names=["grid"],
            shape_and_slices=[f"200 2 {start},100:-"],
            tensors=[grid[start:][:100]],
        )
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix=str(folder / "theirs"))
    writer = tf.summary.create_file_writer(str(folder / "their_events"))
    with writer.as_default():
        tf.summary.write("loss", 0.25, step=7)
    writer.close()


def main() -> None:
    folder = Path(sys.argv[1])
    check_checkpoint(str(folder / "ours"))
    check_events(folder)
    write_own(folder)


if __name__ == "__main__":
    main()
