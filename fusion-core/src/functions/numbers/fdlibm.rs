//! The algorithms of fdlibm 5.3, whose bits Java's `StrictMath` promises, where those of the `libm`
//! crate differ. Those that have no branch vectorise.
//!
//! Copyright (C) 1993, 2004 by Sun Microsystems, Inc. All rights reserved. Permission to use, copy,
//! modify, and distribute this software is freely granted, provided that this notice is preserved.

use libm::expm1;

const fn float(bits: u64) -> f64 {
    f64::from_bits(bits)
}

const LN_2_HIGH: f64 = float(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = float(0x3dea_39ef_3579_3c76);
const TWO_54: f64 = (1u64 << 54) as f64;
const EXP_SERIES: [f64; 5] = [
    float(0x3fc5_5555_5555_553e),
    float(0xbf66_c16c_16be_bd93),
    float(0x3f11_566a_af25_de2c),
    float(0xbebb_bd41_c5d2_6bf1),
    float(0x3e66_3769_72be_a4d0),
];
const LOG_SERIES: [f64; 7] = [
    float(0x3fe5_5555_5555_5593),
    float(0x3fd9_9999_9997_fa04),
    float(0x3fd2_4924_9422_9359),
    float(0x3fcc_71c5_1d8e_78af),
    float(0x3fc7_4664_96cb_03de),
    float(0x3fc3_9a09_d078_c69f),
    float(0x3fc2_f112_df3e_5244),
];

#[inline(always)]
fn high(x: f64) -> i32 {
    (x.to_bits() >> 32) as i32
}

#[inline(always)]
fn with_high(x: f64, high: i32) -> f64 {
    float(x.to_bits() & 0xffff_ffff | u64::from(high as u32) << 32)
}

/// The leading 21 bits.
#[inline(always)]
fn head(x: f64) -> f64 {
    float(x.to_bits() & !0xffff_ffff)
}

/// `x * 2^k` for a whole `k`, if that is normal.
#[inline(always)]
fn scaled(x: f64, k: f64) -> f64 {
    // The low bits of this sum are the integer.
    float(x.to_bits().wrapping_add((k + (3u64 << 51) as f64).to_bits() << 52))
}

#[inline(always)]
fn select<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (size, [p1, p2, p3, p4, p5]) = (high(x.abs()), EXP_SERIES);
    let far = (std::f64::consts::LOG2_E * x + 0.5f64.copysign(x)).trunc();
    let k = select(size > 0x3fd6_2e42, select(size < 0x3ff0_a2b2, 1f64.copysign(x), far), 0.0);
    let (hi, lo) = (x - k * LN_2_HIGH, k * LN_2_LOW);
    let (r, t) = (hi - lo, (hi - lo) * (hi - lo));
    let c = r - t * (p1 + t * (p2 + t * (p3 + t * (p4 + t * p5))));
    let y = 1.0 - ((lo - (r * c) / (2.0 - c)) - hi);
    let (lift, drop) = select(k >= -1021.0, (0.0, 1.0), (1000.0, float(23 << 52)));
    let result = scaled(y, k + lift) * drop;
    let result = select(size < 0x3e30_0000 || x.is_nan(), 1.0 + x, result);
    let result = select(x > float(0x4086_2e42_fefa_39ef), f64::INFINITY, result);
    select(x < float(0xc087_4910_d52d_3051), 0.0, result)
}

/// A positive number scaled to be normal, and its binary exponent.
#[inline(always)]
fn normalised(x: f64) -> (f64, i32) {
    let (x, bias) = select(x < f64::MIN_POSITIVE, (x * TWO_54, 1023 + 54), (x, 1023));
    (x, (high(x) >> 20) - bias)
}

/// `result`, or what every logarithm gives for an `x` that is not positive and finite.
#[inline(always)]
fn or_special(x: f64, result: f64) -> f64 {
    let special = select(x == 0.0, f64::NEG_INFINITY, select(x < 0.0, f64::NAN, x));
    select(x > 0.0 && x < f64::INFINITY, result, special)
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    let ((normal, exponent), [g1, g2, g3, g4, g5, g6, g7]) = (normalised(x), LOG_SERIES);
    let fraction = high(normal) & 0xf_ffff;
    let halved = (fraction + 0x9_5f64) & 0x10_0000;
    let f = with_high(normal, fraction | (halved ^ 0x3ff0_0000)) - 1.0;
    let k = f64::from(exponent + (halved >> 20));
    let s = f / (2.0 + f);
    let (z, half_square) = (s * s, 0.5 * f * f);
    let w = z * z;
    let r = z * (g1 + w * (g3 + w * (g5 + w * g7))) + w * (g2 + w * (g4 + w * g6));
    let lost = select(
        (fraction - 0x6_147a) | (0x6_b851 - fraction) > 0,
        half_square - (s * (half_square + r) + k * LN_2_LOW),
        s * (f - r) - k * LN_2_LOW,
    );
    let near_one = f * f * (0.5 - (1.0 / 3.0) * f) - k * LN_2_LOW;
    let lost = select((fraction + 2) & 0xf_ffff < 3, near_one, lost);
    or_special(x, k * LN_2_HIGH - (lost - f))
}

#[inline(always)]
pub fn log10(x: f64) -> f64 {
    let (normal, exponent) = normalised(x);
    let below_one = i32::from(exponent < 0);
    let reduced = with_high(normal, high(normal) & 0xf_ffff | (0x3ff - below_one) << 20);
    let k = f64::from(exponent + below_one);
    let low = k * float(0x3d59_fef3_11f1_2b36) + std::f64::consts::LOG10_E * log(reduced);
    or_special(x, low + k * float(0x3fd3_4413_509f_6000))
}

#[inline]
pub fn log1p(x: f64) -> f64 {
    if !(x > -1.0 && x < f64::INFINITY) {
        return or_special(x + 1.0, x);
    } else if high(x.abs()) < 0x3e20_0000 {
        return if high(x.abs()) < 0x3c90_0000 { x } else { x - x * x * 0.5 };
    }
    let (mut k, mut f, mut c, mut is_near_one) = (0, x, 0.0, false);
    if high(x.abs()) >= if x > 0.0 { 0x3fda_827a } else { 0x3fd2_bec4 } {
        let is_huge = high(x) >= 0x4340_0000;
        let u = if is_huge { x } else { 1.0 + x };
        k = (high(u) >> 20) - 1023;
        if !is_huge {
            c = if k > 0 { 1.0 - (u - x) } else { x - (u - 1.0) } / u;
        }
        let fraction = high(u) & 0xf_ffff;
        let halved = i32::from(fraction >= 0x6_a09e);
        k += halved;
        f = with_high(u, fraction | (0x3ff - halved) << 20) - 1.0;
        is_near_one = fraction == 0 || fraction > 0xf_fffc;
    }
    let (k, half_square) = (f64::from(k), 0.5 * f * f);
    let low = if k == 0.0 { 0.0 } else { k * LN_2_LOW + c };
    let lost = if is_near_one {
        half_square * (1.0 - (2.0 / 3.0) * f) - low
    } else {
        let s = f / (2.0 + f);
        let r = LOG_SERIES.iter().rev().fold(0.0, |rest, term| s * s * (term + rest));
        half_square - (s * (half_square + r) + low)
    };
    k * LN_2_HIGH - (lost - f)
}

/// The logarithm to base 2 of a positive, normal number, as a head and a tail.
#[inline(always)]
fn long_log2(x: f64) -> (f64, f64) {
    const SERIES: [f64; 6] = [
        float(0x3fe3_3333_3333_3303),
        float(0x3fdb_6db6_db6f_abff),
        float(0x3fd5_5555_518f_264d),
        float(0x3fd1_7460_a91d_4101),
        float(0x3fcd_864a_93c9_db65),
        float(0x3fca_7e28_4a45_4eef),
    ];
    // 2 / (3 ln 2), its head and its tail.
    const FACTOR: [f64; 3] =
        [float(0x3fee_c709_dc3a_03fd), float(0x3fee_c709_e000_0000), float(0xbe3e_2fe0_145b_01f5)];
    let (fraction, [l1, l2, l3, l4, l5, l6]) = (high(x) & 0xf_ffff, SERIES);
    let halved = i32::from(fraction >= 0xb_b67a);
    let is_middle = (fraction > 0x3_988e) & (halved == 0);
    let (n, top) = (f64::from((high(x) >> 20) - 0x3ff + halved), fraction | (0x3ff - halved) << 20);
    let (x, base) = (with_high(x, top), select(is_middle, 1.5, 1.0));
    let base_head = select(is_middle, float(0x3fe2_b803_4000_0000), 0.0);
    let base_tail = select(is_middle, float(0x3e4c_fdeb_43cf_d006), 0.0);

    let (u, v) = (x - base, 1.0 / (x + base));
    let (s, s_head) = (u * v, head(u * v));
    let t_head = with_high(0.0, (top >> 1 | 0x2000_0000) + 0x8_0000 + (i32::from(is_middle) << 18));
    let s_tail = v * ((u - s_head * t_head) - s_head * (x - (t_head - base)));
    let z = s * s;
    let r =
        z * z * (l1 + z * (l2 + z * (l3 + z * (l4 + z * (l5 + z * l6))))) + s_tail * (s_head + s);
    let t_head = head(3.0 + s_head * s_head + r);
    let (u, v) = (s_head * t_head, s_tail * t_head + (r - ((t_head - 3.0) - s_head * s_head)) * s);
    let p_head = head(u + v);
    let z_head = FACTOR[1] * p_head;
    let z_tail = FACTOR[2] * p_head + (v - (p_head - u)) * FACTOR[0] + base_tail;
    let first = head(((z_head + z_tail) + base_head) + n);
    (first, z_tail - (((first - n) - base_head) - z_head))
}

/// The power of a positive, normal number, if that is far from the ends of the range. Otherwise NaN.
/// fdlibm has other ways for the exponents -1, 0.5, 1 and 2, and for those beyond 2^31.
#[inline(always)]
pub fn ordinary_pow(x: f64, y: f64) -> f64 {
    let ((log_head, log_tail), [p1, p2, p3, p4, p5]) = (long_log2(x), EXP_SERIES);
    let (whole, tail) = (head(y) * log_head, (y - head(y)) * log_head + y * log_tail);
    let sum = tail + whole;
    let n = select(high(sum.abs()) > 0x3fe0_0000, (head(sum) + 0.5f64.copysign(sum)).trunc(), 0.0);
    let t = head(tail + (whole - n));
    let u = t * float(0x3fe6_2e43_0000_0000);
    let v = (tail - (t - (whole - n))) * std::f64::consts::LN_2 + t * float(0xbe20_5c61_0ca8_6c39);
    let (z, t) = (u + v, (u + v) * (u + v));
    let (w, c) = (v - (z - u), z - t * (p1 + t * (p2 + t * (p3 + t * (p4 + t * p5)))));
    let power = scaled(1.0 - (((z * c) / (c - 2.0) - (w + z * w)) - z), n);
    select((f64::MIN_POSITIVE..=f64::MAX).contains(&x) & (sum.abs() < 1000.0), power, f64::NAN)
}

#[inline(always)]
pub fn cbrt(signed: f64) -> f64 {
    let x = signed.abs();
    let normal = with_high(0.0, high(x) / 3 + 715_094_163);
    let tiny = with_high(x * TWO_54, high(x * TWO_54) / 3 + 696_219_795);
    let t = select(x < f64::MIN_POSITIVE, tiny, normal);
    let s = 19.0 / 35.0 + t * t / x * t;
    let t = t * (5.0 / 14.0 + (45.0 / 28.0) / (s + 99.0 / 70.0 + (-864.0 / 1225.0) / s));
    let t = with_high(0.0, high(t).wrapping_add(1));
    let r = x / (t * t);
    let root = t + t * ((r - t) / (t + t + r));
    select(x > 0.0 && x < f64::INFINITY, root.copysign(signed), signed)
}

/// Gives `None` where the squares would need scaling.
#[inline]
pub fn hypot(x: f64, y: f64) -> Option<f64> {
    if !x.is_finite() || !y.is_finite() {
        return Some(if x.is_infinite() || y.is_infinite() { f64::INFINITY } else { f64::NAN });
    }
    let (a, b) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    if b == 0.0 || high(a) - high(b) > 60 << 20 {
        return Some(a + b);
    }
    let w = a - b;
    let square = if w > b {
        head(a) * head(a) - (b * -b - (a - head(a)) * (a + head(a)))
    } else {
        let a = a + a;
        head(a) * head(b) - (w * -w - (head(a) * (b - head(b)) + (a - head(a)) * b))
    };
    (a < 1e150 && b > 1e-150).then(|| square.sqrt())
}

/// `exp(x) / 2` for an `x` of at least 22.
fn half_exp(x: f64) -> f64 {
    if high(x) < 0x4086_2e42 { 0.5 * exp(x) } else { 0.5 * exp(0.5 * x) * exp(0.5 * x) }
}

pub fn sinh(signed: f64) -> f64 {
    let (x, t) = (signed.abs(), expm1(signed.abs()));
    let size = match high(x) {
        ..0x3e30_0000 => x,
        0x3e30_0000..0x3ff0_0000 => 0.5 * (2.0 * t - t * t / (t + 1.0)),
        0x3ff0_0000..0x4036_0000 => 0.5 * (t + t / (t + 1.0)),
        _ => half_exp(x),
    };
    size.copysign(signed)
}

pub fn cosh(signed: f64) -> f64 {
    let x = signed.abs();
    if high(x) < 0x3fd6_2e43 {
        let t = expm1(x);
        1.0 + (t * t) / (2.0 * (1.0 + t))
    } else if x < 22.0 {
        0.5 * exp(x) + 0.5 / exp(x)
    } else {
        half_exp(x)
    }
}

pub fn tanh(signed: f64) -> f64 {
    let x = signed.abs();
    let size = if x >= 22.0 {
        1.0
    } else if x >= 1.0 {
        1.0 - 2.0 / (expm1(2.0 * x) + 2.0)
    } else if high(x) < 0x3c80_0000 {
        x
    } else {
        let t = expm1(-2.0 * x);
        -t / (t + 2.0)
    };
    size.copysign(signed)
}
