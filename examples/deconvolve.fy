// Richardson-Lucy deconvolution, as in scikit-image: each step blurs the estimate, and corrects it
// by how far that is from the image.
import convolve;
import correlate;

kernel start(in T image[n...], out f32 estimate[n...]) for (i < n...) {
    estimate[i...] = 0.5f;
}

kernel compare(in T image[n...], in f32 blurred[n...], out f32 ratio[n...]) for (i < n...) {
    ratio[i...] = image[i...] / (blurred[i...] + 1e-12f);
}

kernel correct(in f32 factor[n...], inout f32 estimate[n...]) for (i < n...) {
    estimate[i...] *= factor[i...];
}

// `psf` is the image of one point, and sums to 1. Its centre is at k / 2.
pipeline deconvolve(in T image[n...], in f32 psf[k...], out f32 estimate[n...], i32 steps = 10) {
    f32 blurred[n...], ratio[n...], factor[n...];
    start(image, estimate);
    for (step < steps) {
        convolve(estimate, psf, blurred, true);
        compare(image, blurred, ratio);
        correlate(ratio, psf, factor, true);
        correct(factor, estimate);
    }
}
