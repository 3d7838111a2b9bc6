"""Tails to many digits, from mpmath alone."""

import mpmath as mp

mp.mp.dps = 40


def _fraction(term):
    """1 / (1 + t(1) / (1 + t(2) / ...)), by Lentz's method."""
    value, c, d = mp.mpf(1), mp.mpf(1), mp.mpf(0)
    for n in range(1, 10**6):
        t = term(n)
        c, d = 1 + t / c, 1 / (1 + t * d)
        value *= c * d
        if n % 2 == 0 and abs(c * d - 1) < 1e-22:
            return 1 / value
    raise AssertionError("no convergence")


def _bell_tails(log_density, at, mode, width):
    """The smaller tail by quadrature, for a bell too narrow for a continued fraction."""
    side = 1 if at > mode else -1
    edges = [at + side * width * step for step in (0, 1, 3, 7, 14)]
    far = abs(
        mp.quad(lambda u: mp.exp(log_density(u)), edges, method="gauss-legendre", maxdegree=3)
    )
    return (1 - far, far) if side > 0 else (far, 1 - far)


def beta_tails(a, b, x):
    a, b, x = map(mp.mpf, (a, b, x))
    if not 0 < x < 1:
        return (0, 1) if x <= 0 else (1, 0)
    scale = mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
    if min(a, b) > 1e4:

        def log_density(u):
            return scale + a * u - (a + b) * mp.log1p(mp.exp(u))

        return _bell_tails(log_density, mp.log(x / (1 - x)), mp.log(a / b), mp.sqrt(1 / a + 1 / b))
    front = mp.exp(scale + a * mp.log(x) + b * mp.log1p(-x))
    if flipped := x > (a + 1) / (a + b + 2):
        a, b, x = b, a, 1 - x

    def term(n):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n))

    near = front / a * _fraction(term)
    return (1 - near, near) if flipped else (near, 1 - near)


def gamma_tails(shape, x):
    shape, x = mp.mpf(shape), mp.mpf(x)
    if shape > 1e4:
        scale = mp.loggamma(shape)
        return _bell_tails(
            lambda u: shape * u - mp.exp(u) - scale, mp.log(x), mp.log(shape), shape**-0.5
        )
    below = mp.exp(shape * mp.log(x) - x - mp.loggamma(shape + 1)) * mp.hyp1f1(
        1, shape + 1, x, maxterms=10**6
    )
    return below, 1 - below


def student_tails(freedom, x):
    freedom, x = mp.mpf(freedom), mp.mpf(x)
    far = beta_tails(freedom / 2, 0.5, freedom / (freedom + x * x))[0] / 2
    return (1 - far, far) if x > 0 else (far, 1 - far)


def beta_density(a, b):
    scale = mp.beta(a, b)
    return lambda x: x ** (a - 1) * (1 - x) ** (b - 1) / scale
