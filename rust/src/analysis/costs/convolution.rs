//! The FLOPs of a convolution, which leave out the taps that fall on padding or between dilated inputs.

use super::flops::{product, shape_error, size_along};
use crate::ir::value::WindowDim;
use crate::ir::{Array, Attributes, Shape, Value};
use crate::schema::Key;
use crate::source::diagnostic::{Result, fault};
use crate::source::limits::MAX_WINDOW_STEPS;

pub fn convolution(attrs: Attributes<'_>, image: &Shape, kernel: &Shape, output: &Shape) -> Result<u128> {
    let Some(Value::DimLabels(labels)) = attrs.stored(Key::DimLabels) else { return Err(shape_error()) };
    let [in_image, in_kernel, in_output] = &**labels;
    let size = |shape, axis: usize| size_along(shape, axis as i64);
    let groups = |key| {
        u128::try_from(attrs.int(key).unwrap_or(1)).ok().filter(|&count| count > 0).ok_or_else(shape_error)
    };
    // cuDNN may split the features into two dimensions, of which the labels name only the first.
    let vector = |shape: &Shape, labels: &crate::ir::value::Labels| {
        let is_unlabelled = |axis: &usize| !labels.letters.contains(axis) && !labels.spatial.contains(axis);
        let unlabelled = (0..shape.array().map_or(0, Array::rank)).filter(is_unlabelled);
        unlabelled.map(|axis| size_along(shape, axis as i64)).collect::<Result<Vec<_>>>().and_then(product)
    };
    let mut factors = vec![
        2,
        product([size(image, in_image.letters[1])?, vector(image, in_image)?])?
            / groups(Key::FeatureGroupCount)?,
        size(image, in_image.letters[0])? / groups(Key::BatchGroupCount)?,
        size(output, in_output.letters[1])?,
        vector(output, in_output)?,
    ];
    let axes = in_image.spatial.iter().zip(&in_kernel.spatial).zip(&in_output.spatial);
    for (window, ((&of_image, &of_kernel), &of_output)) in attrs.window().iter().zip(axes) {
        let sizes = [size(image, of_image)?, size(kernel, of_kernel)?, size(output, of_output)?];
        factors.push(real_taps(window, sizes.map(|size| size as i128))?);
    }
    product(factors)
}

/// The greatest common divisor, and an `x` for which `a * x` equals it modulo `b`.
fn divisor_and_inverse(a: i128, b: i128) -> (i128, i128) {
    let (mut this, mut next) = ((a, 1), (b, 0));
    while next.0 != 0 {
        let quotient = this.0 / next.0;
        (this, next) = (next, (this.0 - quotient * next.0, this.1 - quotient * next.1));
    }
    this
}

/// Along one dimension, the pairs of an output and a tap that land on an input.
///
/// Output `o` and tap `t` land at `o * stride + t * rhs_dilate - padding`, and the inputs stand at the
/// multiples of `lhs_dilate`. For each index of the shorter side, those of the longer are counted at once.
fn real_taps(window: &WindowDim, [inputs, taps, outputs]: [i128; 3]) -> Result<u128> {
    let [stride, spread, spacing] = [window.stride, window.rhs_dilate, window.lhs_dilate].map(i128::from);
    if stride.min(spread).min(spacing) < 1 {
        return Err(shape_error());
    }
    let mut sides = [(taps, spread), (outputs, stride)];
    sides.sort_unstable();
    let [(few, few_step), (many, step)] = sides;
    if few > MAX_WINDOW_STEPS {
        return Err(fault!(Limit, "its window and its output are both longer than {MAX_WINDOW_STEPS}"));
    }
    let (common, inverse) = divisor_and_inverse(step, spacing);
    let period = spacing / common;
    let mut total = 0;
    for start in (0..few).map(|index| index * few_step - i128::from(window.padding.0)) {
        if start % common != 0 {
            continue;
        }
        let low = (-start.div_euclid(step)).max(0);
        let high = ((inputs - 1) * spacing - start).div_euclid(step).min(many - 1);
        let first = low + ((-start / common) % period * inverse - low).rem_euclid(period);
        total += ((high - first).div_euclid(period) + 1).max(0) as u128;
    }
    Ok(total)
}
