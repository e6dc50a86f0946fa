"""FFmpeg's frames as upright, progressive pictures."""

from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorRange

from platestream_capture.pictures import Picture, Still, VideoFrame
from platestream_shared.arrays import Pixels
from platestream_shared.definitions import Camera
from platestream_shared.pictures import open_picture, to_colour

READING_QUALITY, EVIDENCE_QUALITY = 90, 75
"""Of a JPEG that is yet to be read, and of one that only people look at."""
VIDEO_BLACK, VIDEO_WHITE = 16, 235
LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
FULL_RANGE = ("yuvj", "gray")
FLIPPED_AXIS = {"vertical": 0, "horizontal": 1}


def picture_of(frame: av.VideoFrame, before: av.VideoFrame | None, moment: float) -> VideoFrame:
    """`before` is the frame that was decoded just before it."""
    turns = round(frame.rotation / 90)
    earlier = before if frame.interlaced_frame else None  # else it need not stay in memory

    def progressive() -> av.VideoFrame:
        return _deinterlaced(frame, earlier) if frame.interlaced_frame else frame

    def grey() -> Pixels:
        return np.rot90(_full_range(progressive()), turns)

    def colour() -> Pixels:
        return np.rot90(progressive().to_ndarray(format="bgr24", threads=1), turns)

    return VideoFrame(moment, np.rot90(_luma(frame), turns), grey, colour)


def as_mounted(picture: Picture, camera: Camera) -> Picture:
    """With the camera's `rotate`, and then its `flip`."""

    def turned(pixels: Pixels) -> Pixels:
        pixels = np.rot90(pixels, -camera.rotate // 90)
        return np.flip(pixels, FLIPPED_AXIS[camera.flip]) if camera.flip else pixels

    if not camera.rotate and not camera.flip:
        return picture
    if isinstance(picture, Still):
        return replace(picture, data=encode(turned(colour_of(picture.data))))
    if isinstance(picture, VideoFrame):
        grey, colour = picture.grey, picture.colour
        return replace(
            picture,
            luma=turned(picture.luma),
            grey=lambda: turned(grey()),
            colour=lambda: turned(colour()),
            file=None,
        )
    return picture


def colour_of(file: bytes) -> Pixels:
    return np.asarray(to_colour(open_picture(file)))[..., ::-1]


def encode(colour: Pixels, quality: int = READING_QUALITY) -> bytes:
    return cv2.imencode(".jpg", colour, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _deinterlaced(frame: av.VideoFrame, before: av.VideoFrame | None) -> av.VideoFrame:
    """What has moved since `before` comes from one field. The rest keeps the detail of both."""
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(frame, time_base=frame.time_base or Fraction(1))
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    given = [before, frame] if before and _layout(before) == _layout(frame) else [frame]
    for each in [*given, None]:
        graph.vpush(each)
    return [graph.vpull() for _ in given][-1]


def _layout(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def _full_range(frame: av.VideoFrame) -> Pixels:
    luma = _luma(frame)
    name = frame.format.name
    converted = name not in LUMA_FIRST
    if converted or frame.color_range == ColorRange.JPEG or name.startswith(FULL_RANGE):
        return luma
    gain = 255 / (VIDEO_WHITE - VIDEO_BLACK)
    return cv2.addWeighted(luma, gain, luma, 0, -gain * VIDEO_BLACK)


def _luma(frame: av.VideoFrame) -> Pixels:
    if frame.format.name not in LUMA_FIRST:
        return frame.to_ndarray(format="gray", threads=1)
    plane = frame.planes[0]
    rows: Pixels = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
    return rows[: frame.height, : frame.width]
