"""Unit quaternions (w, x, y, z) on the last axis, over any leading shape. Angles are radians.

Rotations are (..., 4) and vectors are (..., 3), and their leading shapes broadcast. Euler orders
are Blender's: "XYZ" rotates about the fixed X axis first.
"""

import numpy as np

from . import vec
from .vec import Array

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
_EYE = np.eye(3)


def identity(*shape: int) -> Array:
    """Make an array of identity rotations with this leading shape."""
    out = vec.empty(*shape, 4)
    out[...] = IDENTITY
    return out


def inverse(q: Array) -> Array:
    """Return the opposite rotation."""
    conjugate: Array = q * _CONJUGATE
    return conjugate


def _mul(a: Array, b: Array, out: Array) -> None:
    """Write the Hamilton product into `out`, with as few temporary arrays as can be."""
    np.multiply(a[..., :1], b, out=out)
    left, right, parts = vec.unpack(a), vec.unpack(b), vec.unpack(out)
    for i, j, k in ((1, 2, 3), (2, 3, 1), (3, 1, 2)):
        parts[0] -= left[i] * right[i]
        parts[i] += left[i] * right[0]
        parts[i] += left[j] * right[k]
        parts[i] -= left[k] * right[j]


def _rotate(q: Array, v: Array, out: Array) -> None:
    """Write v + 2w(u x v) + 2u x (u x v) into `out`, where q is (w, u)."""
    (w, *u), given, cycles = vec.unpack(q), vec.unpack(v), ((1, 2), (2, 0), (0, 1))
    across = [u[j] * given[k] - u[k] * given[j] for j, k in cycles]
    for part, own, (j, k) in zip(vec.unpack(out), across, cycles, strict=True):
        np.multiply(w, own, out=part)
        part += u[j] * across[k]
        part -= u[k] * across[j]
    out += out
    out += v


def _rotate_fixed(q: Array, v: Array) -> Array:
    """Rotate one vector by (F, 4) rotations, as a matrix times the products of their parts."""
    parts, products = q.T, np.empty((9, len(q)))
    np.multiply(parts[1], parts[:2], out=products[:2])
    np.multiply(parts[2], parts[:3], out=products[2:5])
    np.multiply(parts[3], parts, out=products[5:])
    out: Array = (_BY_PRODUCT @ v) @ products
    out += v[:, None]
    return out.T


def _tables() -> tuple[Array, Array]:
    """Tabulate the Hamilton product, and a rotation matrix less the identity, as bilinear forms."""
    basis = np.eye(4)
    product = vec.in_blocks(_mul, basis[:, None], basis)
    left, right = basis[:, None, None], basis[None, :, None]
    twice = 2.0 * vec.cross(right[..., 1:], _EYE)
    columns = left[..., :1] * twice + vec.cross(left[..., 1:], twice)
    return np.ascontiguousarray(product), columns.swapaxes(2, 3).reshape(4, 4, 9)


_PRODUCT, _MATRIX = _tables()
# The matrix as a symmetric quadratic form of q. Transposed, it takes a matrix to 4 q q^T - I.
_ROWS = (_MATRIX + _MATRIX.swapaxes(0, 1)) / 2 + np.eye(4)[..., None] * _EYE.ravel()
_ROWS = _ROWS.reshape(16, 9).T.copy()
# The matrix less the identity, (3, 9, 3), from the products xw, xx, yw, yx, yy, zw, zx, zy and zz.
_BY_PRODUCT = np.stack(
    [
        (_MATRIX[i, j] if i == j else _MATRIX[i, j] + _MATRIX[j, i]).reshape(3, 3)
        for i in range(1, 4)
        for j in range(i + 1)
    ],
    axis=1,
)


def mul(a: Array, b: Array) -> Array:
    """Compose two rotations: `b` is applied first, then `a`."""
    if a.size + b.size <= vec.FEW or a.ndim == 1 or b.ndim == 1:
        return vec.bilinear(_PRODUCT, a, b)
    if a.ndim == 3 and b.shape in (a.shape[1:], (1, *a.shape[1:])):  # one `b` for each bone
        return vec.linear(np.einsum("bj,ijk->bki", b.reshape(-1, 4), _PRODUCT), a)
    return vec.in_blocks(_mul, a, b)


def rotate(q: Array, v: Array) -> Array:
    """Rotate the vectors `v` by `q`."""
    if q.ndim == 1:
        return vec.linear(to_matrix(q), v)
    if q.size + v.size <= vec.FEW:
        return (to_matrix(q) @ v[..., None])[..., 0]
    if q.ndim == 2 and v.ndim == 1:
        return _rotate_fixed(q, v)
    return vec.in_blocks(_rotate, q, v)


def unrotate(q: Array, v: Array) -> Array:
    """Rotate the vectors `v` by the inverse of `q`."""
    return rotate(inverse(q), v)


def with_axes(q: Array, axes: Array) -> Array:
    """Express rotations in other axes.

    `axes` is one (3, 3) rotation matrix, or (K, 3, 3) for rotations of shape (F, K, 4).
    """
    matrices = np.zeros((*axes.shape[:-2], 4, 4))
    matrices[..., 0, 0], matrices[..., 1:, 1:] = 1.0, axes
    return vec.linear(matrices, q)


def normalize(q: Array) -> Array:
    """Scale to length one. A zero quaternion becomes the identity."""
    size = vec.norm(q)[..., None]
    sound = size > vec.TINY
    if sound.all():
        return q / size
    return np.where(sound, q / np.maximum(size, vec.TINY), IDENTITY)


def _of_half(angles: Array) -> tuple[Array, Array]:
    """Return the cosine and sine of half of each angle."""
    if angles.size <= vec.FEW:
        half = angles / 2
        return np.cos(half), np.sin(half)
    # By the tangent half-angle formulas: numpy's tangent is several times quicker than its sine.
    tangent = np.tan(angles / 4)
    twice = 2.0 / (1.0 + tangent * tangent)
    return twice - 1.0, twice * tangent


def _from_parts(scalar: Array, vector: Array) -> Array:
    out = np.empty((*vector.shape[:-1], 4), order="F")
    out[..., 0], out[..., 1:] = scalar, vector
    return out


def from_axis_angle(axis: Array, angle: Array | float) -> Array:
    """Make the rotation by `angle` about the unit vector `axis`."""
    cosine, sine = _of_half(np.asarray(angle))
    return _from_parts(cosine, np.multiply(axis, sine[..., None], order="F"))


def yaw(angle: Array | float) -> Array:
    """Make a rotation about the vertical, which is to the left for a positive `angle`."""
    return from_axis_angle(vec.UP, angle)


def from_rotvec(v: Array) -> Array:
    """Convert a rotation vector, which is an axis times an angle."""
    size = vec.norm(v)
    cosine, sine = _of_half(size)
    return _from_parts(cosine, v * (sine / np.maximum(size, vec.TINY))[..., None])


def to_rotvec(q: Array) -> Array:
    """Convert to a rotation vector, which is an axis times an angle of at most pi."""
    w, axis = q[..., 0], q[..., 1:]
    sine = vec.norm(axis)
    signed = np.copysign(2.0 * np.arctan2(sine, np.abs(w)), w)
    return axis * (signed / np.maximum(sine, vec.TINY))[..., None]


def angle(q: Array) -> Array:
    """Return how far `q` rotates, from 0 to pi."""
    return 2.0 * np.arctan2(vec.norm(q[..., 1:]), np.abs(q[..., 0]))


def difference(a: Array, b: Array) -> Array:
    """Return the angle between two rotations, from 0 to pi."""
    return 2.0 * np.arccos(np.minimum(np.abs(vec.dot(a, b)), 1.0))


def between(a: Array, b: Array) -> Array:
    """Find the smallest rotation from direction `a` to direction `b`.

    The vectors may have any length. If either is zero, the result is the identity.
    """
    a, b = vec.unit(a), vec.unit(b)
    w, axis = 1.0 + vec.dot(a, b), vec.cross(a, b)
    opposite = (w < 1e-12)[..., None]
    if opposite.any():
        other = np.where(np.abs(a[..., :1]) < 0.9, vec.LEFT, vec.UP)
        axis = np.where(opposite, vec.cross(a, other), axis)
    return normalize(_from_parts(w, axis))


def from_axes(main: Array, side: Array, to_main: Array, to_side: Array) -> Array:
    """Find the rotation that takes `main` onto `to_main`, and `side` nearest to `to_side`."""
    swing, axis = between(main, to_main), vec.unit(to_main)
    a, b = vec.reject(rotate(swing, side), axis), vec.reject(to_side, axis)
    roll = np.arctan2(vec.dot(vec.cross(a, b), axis), vec.dot(a, b))
    return mul(from_axis_angle(axis, roll), swing)


def twist_angle(q: Array, axis: Array) -> Array:
    """Return the twist of `q` about the unit `axis` in a swing-twist decomposition, -pi to pi."""
    sign = np.where(q[..., 0] < 0, -1.0, 1.0)
    half: Array = np.arctan2(sign * vec.dot(q[..., 1:], axis), np.abs(q[..., 0]))
    return 2.0 * half


def slerp(a: Array, b: Array, t: Array | float) -> Array:
    """Interpolate from `a` to `b` along the shortest arc. `t` is 0 to 1, with the leading shape."""
    return mul(a, from_rotvec(to_rotvec(mul(inverse(a), b)) * np.asarray(t)[..., None]))


def mean(q: Array, weights: Array | None = None) -> Array:
    """Average (N, 4) rotations whatever their signs, by Markley's eigenvector method."""
    weighted = q if weights is None else q * weights[:, None]
    eigenvectors: Array = np.linalg.eigh(weighted.T @ q)[1]
    return eigenvectors[:, -1]


def continuous(q: Array) -> Array:
    """Choose the signs of (F, ..., 4) rotations so that none flips from one frame to the next."""
    flips = np.concatenate([q[:1, ..., 0], vec.dot(q[1:], q[:-1])]) < 0
    return q * np.where(np.logical_xor.accumulate(flips), -1.0, 1.0)[..., None]


def to_matrix(q: Array) -> Array:
    """Convert to (..., 3, 3) matrices that act on column vectors."""
    return vec.bilinear(_MATRIX, q, q).reshape((*q.shape[:-1], 3, 3)) + _EYE


def from_matrix(m: Array) -> Array:
    """Convert (..., 3, 3) rotation matrices that act on column vectors."""
    # Shepperd's method. Each row is the answer times one of its components, and the row with the
    # largest of them is the best conditioned.
    rows = (m.reshape(-1, 9) @ _ROWS).reshape(-1, 4, 4) + np.eye(4)
    best = rows.diagonal(0, 1, 2).argmax(axis=1)
    return normalize(np.asfortranarray(rows[np.arange(len(rows)), best].reshape(*m.shape[:-2], 4)))


def from_euler(angles: Array, order: str) -> Array:
    """Convert Euler angles, which are (x, y, z) on the last axis whatever the order."""
    i, j, k, parity = _euler_axes(order)
    cosine, sine = _of_half(angles)
    ci, cj, ck = cosine[..., i], cosine[..., j], cosine[..., k]
    si, sj, sk = sine[..., i], parity * sine[..., j], sine[..., k]
    out = vec.empty(*angles.shape[:-1], 4)
    out[..., 0] = cj * ci * ck + sj * si * sk
    out[..., i + 1] = cj * si * ck - sj * ci * sk
    out[..., j + 1] = parity * (cj * si * sk + sj * ci * ck)
    out[..., k + 1] = cj * ci * sk - sj * si * ck
    return out


def to_euler(q: Array, order: str) -> Array:
    """Convert to (x, y, z) Euler angles, with the middle rotation within a right angle."""
    i, j, k, parity = _euler_axes(order)
    w, first, middle, last = q[..., 0], q[..., i + 1], parity * q[..., j + 1], q[..., k + 1]
    # Half sums and half differences stay exact at gimbal lock, where only one of them matters.
    half_sum = np.arctan2(last + first, w - middle)
    half_gap = np.arctan2(last - first, w + middle)
    tilt = np.arctan2(np.hypot(w + middle, last - first), np.hypot(w - middle, last + first))
    out = vec.empty(*q.shape[:-1], 3)
    out[..., i] = vec.wrap(half_sum - half_gap)
    out[..., j] = parity * (2 * tilt - np.pi / 2)
    out[..., k] = vec.wrap(half_sum + half_gap)
    return out


def to_continuous_euler(q: Array, order: str) -> Array:
    """Convert (F, 4) rotations to Euler angles that take the shortest step between frames."""
    plain, twin = _both_eulers(q, order)
    stay, swap = (np.abs(vec.wrap(x[1:] - plain[:-1])).sum(-1) for x in (plain, twin))
    use_twin = np.concatenate([[0], np.cumsum(swap < stay) % 2])
    return np.unwrap(np.where(use_twin[:, None], twin, plain), axis=0)


def to_nearest_euler(q: Array, order: str, hint: Array) -> Array:
    """Convert to those Euler angles, of all that give each rotation, nearest to `hint`."""
    plain, twin = (vec.wrap(each - hint) for each in _both_eulers(q, order))
    return hint + np.where((vec.dot(twin, twin) < vec.dot(plain, plain))[..., None], twin, plain)


def _both_eulers(q: Array, order: str) -> tuple[Array, Array]:
    """Return the two sets of Euler angles that give each rotation."""
    plain, middle = to_euler(q, order), _euler_axes(order)[1]
    twin = plain + np.pi
    twin[..., middle] = np.pi - plain[..., middle]
    return plain, twin


def _euler_axes(order: str) -> tuple[int, int, int, float]:
    """Return the axes in the order that they apply, and 1 if that order is cyclic or else -1."""
    i, j, k = ("XYZ".index(letter) for letter in order)
    return i, j, k, 1.0 if (j - i) % 3 == 1 else -1.0
