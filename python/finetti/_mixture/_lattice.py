"""Grids and bins that are fine where the data need it, and empty where there are none."""

import math

import numpy as np

from finetti._sample import Atoms
from finetti._types import Array, Indices

# Keeps rounded data off the boundaries of bins, where rescaling could move them across.
_OFFSET = 0.381966
_MOST_OCTAVES = 200


def lattice(centres: Array, widths: Array, reach: float, spacing: float, most: int) -> Array:
    """Points within `reach` widths of each centre, at most `spacing` widths apart there.

    Rather than give more than `most` points, it widens the spacing up to one width.
    """
    if np.any(widths < 1e-14 * np.abs(centres)):
        raise ValueError(
            "the kernel is too narrow for float64 to resolve at values this large; subtract a "
            "constant from x, or check the kernel's scale"
        )
    unit, origin = widths.min(), centres[widths.argmin()]
    octaves = np.floor(np.log2(widths / unit) + 1e-9)
    groups = [
        (2**octave, (centres[members] - origin) / unit, reach * widths[members].max() / unit)
        for octave in np.unique(octaves)
        for members in [octaves == octave]
    ]

    def spaced(gap: float) -> Array:
        pieces = []
        for stride, places, extent in groups:
            count = math.ceil(extent / (gap * stride) - 1e-9)
            nearest = np.unique(np.floor(places / (gap * stride) + _OFFSET))
            # Each window stops where the next one starts.
            lengths = np.diff(nearest, append=np.inf).clip(max=2 * count + 1).astype(np.int64)
            offsets = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
            pieces.append(gap * stride * (nearest.repeat(lengths) + (offsets - count)))
        return np.unique(np.concatenate(pieces))

    gap, points = 1.0, spaced(1.0)
    while gap > spacing and len(points) < most and len(finer := spaced(gap / 2)) <= most:
        gap, points = gap / 2, finer
    return np.unique(origin + unit * points)


def binned(data: Atoms, keys: Array, power: int) -> Atoms:
    """One row for each distinct key: the mean value, and the mean of the size's `power`."""
    index, each = _ranks(keys), data.each_count()
    counts, (values, sizes) = np.bincount(index, each), data.rows.T
    # Measured from a member of the bin, equal values keep all their digits.
    member = np.empty((len(counts), 2))
    member[index] = data.rows
    shifts = np.bincount(index, each * (values - member[index, 0])) / counts
    ratios = np.bincount(index, each * (sizes / member[index, 1]) ** power) / counts
    rows = np.column_stack([member[:, 0] + shifts, member[:, 1] * ratios ** (1 / power)])
    return Atoms(rows, counts.astype(np.float64))


def _ranks(keys: Array) -> Indices:
    """Each whole number's place among the distinct ones. A narrow range needs no sort."""
    if np.ptp(keys) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    offsets = (keys - keys.min()).astype(np.int64)
    return np.asarray((np.bincount(offsets) > 0).cumsum()[offsets] - 1)


def bin_keys(places: Array, widths: Array, share: float) -> Array:
    """Equal for places that are within about a `share` of their width, as are the widths."""
    narrowest = widths.argmin()
    classes = np.floor(np.log(widths / widths[narrowest]) / share + _OFFSET)
    steps = share * widths[narrowest] * np.exp(share * classes)
    cells = np.floor((places - np.median(places)) / steps + _OFFSET)
    return np.asarray(cells + classes * (np.ptp(cells) + 1))


def bumps(values: Array, counts: Array) -> tuple[Array, Array]:
    """Normal components for the distinct, ascending `values`.

    Scales halve from the data's range downwards. A component is kept if it spans many observations,
    or a few that form a peak or an edge. This returns rows (location, scale), and their
    prior weights.
    """
    before = np.append(0, counts.cumsum())
    total = before[-1]
    low, centre, high = values[np.searchsorted(before[1:], total * np.array([0.25, 0.5, 0.75]))]
    unit = (high - low) / 1.349 or counts @ np.abs(values - centre) / total
    places = (values - centre) / unit
    scale = 2.0 ** math.ceil(math.log2(np.abs(places).max() / 2) - _OFFSET)
    ends = np.round(2 * places[[0, -1]] / scale + _OFFSET / 8)
    steps = np.arange(ends[0], ends[1] + 1)
    grids, priors = [], []
    # Of the `total` windows or so that are tried, hardly any should pass by chance.
    many, beyond_chance = min(2 * total ** (2 / 3), total / 5), math.log(total) + 4

    def within(reach: float) -> Indices:
        return np.searchsorted(places, scale * (steps / 2 + [[-reach], [reach]] + _OFFSET / 1e6))

    for octave in range(_MOST_OCTAVES):
        inner, middle, outer = within(1), within(2), within(6)
        core, near, around = (
            before[last] - before[first] for first, last in (inner, middle, outer)
        )
        flank = np.abs(before[outer] - before[middle]).min(axis=0)
        peak, edge = _excess(near, around, 1 / 3), _excess(near, near + flank, 0.7)
        # Ties alone must not call for ever narrower bumps.
        alive = (near >= math.log(total)) & (middle[1] - middle[0] >= 3)
        needed = (core >= many) | (np.maximum(peak, edge) >= beyond_chance)
        kept = (alive & needed) | (octave == 0)
        if kept.any():
            grids.append(np.column_stack([steps[kept] * scale / 2, np.full(kept.sum(), scale)]))
            priors.append((core[kept] + 1) * min(scale, 1 / scale) ** 2)
        steps = np.unique(np.add.outer(2 * steps[alive], [-1, 0, 1]))
        scale /= 2
        if len(steps) == 0:
            break
    return np.vstack(grids) * unit + [centre, 0], np.concatenate(priors)


def _excess(part: Array, whole: Array, usual: float) -> Array:
    """The log likelihood ratio that a `part` holds more than its `usual` share of the `whole`."""
    share = np.clip(part / np.maximum(whole, 1), usual, 1 - 1e-12)
    return np.asarray(
        part * np.log(share / usual) + (whole - part) * np.log((1 - share) / (1 - usual))
    )
