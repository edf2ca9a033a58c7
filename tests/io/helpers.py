import av
import numpy as np


def noise(shape, dtype=np.uint8, seed=0):
    """Random pixels over the type's whole range; floats have both signs."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def write_video(path, frames, given_as, stored_as, codec="ffv1", color_range=0, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25)
        frames = [av.VideoFrame.from_ndarray(frame, format=given_as) for frame in frames]
        stream.height, stream.width, stream.pix_fmt = frames[0].height, frames[0].width, stored_as
        stream.codec_context.color_range = color_range
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            frame.color_range = color_range
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
