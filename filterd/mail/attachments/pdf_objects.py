"""The things that a PDF page draws, and which of its text may be hidden."""

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from filterd.mail.attachments.document import Room

Box = tuple[float, float, float, float]  # left, bottom, right, top

_OBJECTS = 5000  # of one page. Any more take spare room
_MARKS, _CLIPS, _CLIP_POINTS = 8, 8, 64  # of one object, which is in doubt if it has more
_LEAST_POINTS, _PALE, _FAINT = 2, 230, 50
_LEAST_UNCLIPPED = 0.25
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_LAYER = "OC\0".encode("utf-16-le")
_NOWHERE: Box = (0, 0, 0, 0)


class Drawn(NamedTuple):
    kind: int
    handle: Any
    is_nested: bool = False  # in a form, which has its own coordinates
    scale: float = 1  # of areas, from those to the page's
    is_in_doubtful_form: bool = False


class Objects:
    def __init__(self, page: Any, room: Room) -> None:
        self._room, self._page_box = room, page.get_bbox()
        self._clips: dict[int | None, Box] = {}
        self.all: list[Drawn] = []
        self.is_complete = True
        for drawn in self._walk(page):
            if len(self.all) >= _OBJECTS and not room.can_spare(1):
                self.is_complete = False
                break
            self.all.append(drawn)
        room.spend(elements=min(len(self.all), _OBJECTS) // 2)
        self.runs = [drawn for drawn in self.all if drawn.kind == raw.FPDF_PAGEOBJ_TEXT]

    def drop_stated_text(self) -> bool:
        """PDFium gives what a run says that it means in place of the letters that it draws."""
        dropped = [
            raw.FPDFPageObjMark_RemoveParam(run.handle, mark, b"ActualText")
            for run in self.runs[:_OBJECTS]
            for mark in self._marks(run.handle) or ()
        ]
        return any(dropped)

    def doubtful_runs(self) -> list[Any]:
        return [
            run.handle
            for index, run in enumerate(self.runs)
            if index >= _OBJECTS
            or run.is_in_doubtful_form
            or _is_unseen(run.handle, None if run.is_nested else self._page_box)
            or self._may_be_cut_out(run.handle)
        ]

    def _walk(self, page: Any) -> Iterator[Drawn]:
        waiting = [(raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, page.raw, False, 1.0, False)]
        while waiting:
            count, get, parent, is_nested, scale, is_doubtful = waiting.pop()
            for index in range(count(parent)):
                handle = get(parent, index)
                if (kind := raw.FPDFPageObj_GetType(handle)) == raw.FPDF_PAGEOBJ_FORM:
                    raw.FPDFPageObj_GetMatrix(handle, matrix := raw.FS_MATRIX())
                    growth = abs(matrix.a * matrix.d - matrix.b * matrix.c)
                    is_cut_out = is_doubtful or self._may_be_cut_out(handle)
                    form = (raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, handle)
                    waiting.append((*form, True, scale * growth, is_cut_out))
                yield Drawn(kind, handle, is_nested, scale, is_doubtful)

    def _can_afford(self, elements: int) -> bool:
        """Asking has a cost too, so a file that goes on past the spare room meets the limit."""
        if self._room.can_spare(elements):
            return True
        self._room.spend(elements=2)
        return False

    def _marks(self, handle: Any) -> list[Any] | None:
        count = max(raw.FPDFPageObj_CountMarks(handle), 0)
        if count > _MARKS or not self._can_afford(count):
            return None
        return [raw.FPDFPageObj_GetMark(handle, index) for index in range(count)]

    def _may_be_cut_out(self, handle: Any) -> bool:
        """By a clipping path, or as part of a layer. PDFium does not say which layers are on."""
        marks = self._marks(handle)
        if marks is None or any(map(_is_layer, marks)):
            return True
        clip = raw.FPDFPageObj_GetClipPath(handle)
        if (count := raw.FPDFClipPath_CountPaths(clip)) <= 0:
            return False
        if count > _CLIPS or not self._can_afford(count):
            return True
        boxes = [bounds_of(handle), *(self._clip_box(clip, path) for path in range(count))]
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        shown = area_of((max(lefts), max(bottoms), min(rights), min(tops)))
        return shown < _LEAST_UNCLIPPED * area_of(boxes[0])

    def _clip_box(self, clip: Any, path: int) -> Box:
        # Objects under one clip share its points, so the first one's address identifies it.
        key = ctypes.cast(raw.FPDFClipPath_GetPathSegment(clip, path, 0), ctypes.c_void_p).value
        if key not in self._clips:
            count = raw.FPDFClipPath_CountPathSegments(clip, path)
            if not (0 < count <= _CLIP_POINTS and self._room.can_spare(count)):
                return _NOWHERE
            x, y, points = ctypes.c_float(), ctypes.c_float(), []
            for index in range(count):
                segment = raw.FPDFClipPath_GetPathSegment(clip, path, index)
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                points.append((x.value, y.value))
            xs, ys = zip(*points, strict=True)
            self._clips[key] = (min(xs), min(ys), max(xs), max(ys))
        return self._clips[key]


def bounds_of(handle: Any) -> Box:
    left, bottom, right, top = bounds = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(handle, *bounds)
    return left.value, bottom.value, right.value, top.value


def area_of(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _is_layer(mark: Any) -> bool:
    name = (raw.FPDF_WCHAR * (len(_LAYER) // 2))()
    raw.FPDFPageObjMark_GetName(mark, name, len(_LAYER), ctypes.c_ulong())
    return bytes(name) == _LAYER


def _is_unseen(run: Any, page_box: Box | None) -> bool:
    if raw.FPDFTextObj_GetTextRenderMode(run) in _UNPAINTED:
        return True
    red, green, blue, alpha = colour = [ctypes.c_uint() for _ in range(4)]
    if raw.FPDFPageObj_GetFillColor(run, *colour) and (
        min(red.value, green.value, blue.value) > _PALE or alpha.value < _FAINT
    ):
        return True
    if not page_box:
        return False
    left, bottom, right, top = bounds_of(run)
    if not (left < page_box[2] and bottom < page_box[3]):
        return True
    if not (right > page_box[0] and top > page_box[1]):
        return True
    # A lone full stop is small too, but it is not wide.
    height, width = top - bottom, right - left
    return 0 < height < _LEAST_POINTS and width > 4 * height
