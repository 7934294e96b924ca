/* The front end's layers. Each applies the norm and GELU of the layer before as it reads, and sums
   for its own norm as it writes, so that an activation crosses the memory bus once each way.

   Temporal activations are (window, electrode, feature, time), and mixed ones (window, filter,
   feature, time). A unit of work shares no sum with another, so threads do not change a result. */

#include <omp.h>

#include "rows.h"

enum { PATCH = 20, MARGIN = 16 };

typedef struct {
    count windows, electrodes, features, filters, width, samples, threads;
    /* Each thread has `room` floats: `rows` rows with zeros in their margins, then spare ones. */
    count pitch, rows, room;
    float *scratch;
} Shape;

static float *scratch_row(const Shape *s, count row) {
    return s->scratch + omp_get_thread_num() * s->room + row * s->pitch + MARGIN;
}

static float *spare(const Shape *s) { return scratch_row(s, s->rows) - MARGIN; }

/* Where each tap of each scratch row starts. */
static void taps_of(count *at, const Shape *s, count rows, count taps) {
    for (count j = 0; j < rows * taps; j++) at[j] = j / taps * s->pitch + j % taps - taps / 2;
}

/* Fills scratch with one electrode's input: the signal if there is no norm, or else activations. */
static void load_electrode(float *rows, const Shape *s, count unit, const float *in,
                           const Norm *norm) {
    count n = s->samples, features = s->features;
    if (!norm)
        memcpy(rows, in + unit * n, n * sizeof(float));
    else
        for (count f = 0; f < features; f++)
            activate(rows + f * s->pitch, in + (unit * features + f) * n, n,
                     norm[unit / s->electrodes * features + f]);
}

void convolve(const Shape *s, count taps, const float *in, const Norm *norm, const float *weight,
              const float *bias, float *out, double *sums) {
    count n = s->samples, features = s->features, inputs = norm ? features : 1;
    count at[inputs * taps];
    taps_of(at, s, inputs, taps);
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * s->electrodes; unit++) {
        float *hidden = scratch_row(s, 0), *own = out + unit * features * n;
        load_electrode(hidden, s, unit, in, norm);
        combine(own, n, features, weight, bias, hidden, at, inputs * taps, n);
        for (count f = 0; f < features; f++)
            moments(sums + 2 * (unit * features + f), own + f * n, n);
    }
}

/* `gradient` comes in at the output of this layer's norm, and leaves at that of the layer before.
   The first layer has none, and gives `d_signal` if that is wanted. `reverse` is the weight with
   its taps reversed, as (input, tap, output). */
void convolve_back(const Shape *s, count taps, const float *in, const Norm *norm,
                   const float *reverse, const float *out, const Norm *out_norm, const Pull *pull,
                   float *gradient, float *d_weight, double *d_bias, double *sums,
                   float *d_signal) {
    count n = s->samples, features = s->features, inputs = norm ? features : 1;
    count at[features * taps], by_tap_at[taps * features];
    taps_of(at, s, features, taps);
    for (count j = 0; j < taps * features; j++)
        by_tap_at[j] = at[j % features * taps + (norm ? j / features : taps / 2)];
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * s->electrodes; unit++) {
        float *d_out = scratch_row(s, 0), *hidden = scratch_row(s, features);
        count first = unit * features, window = unit / s->electrodes * features;
        for (count f = 0; f < features; f++) {
            const float *dy = gradient + (first + f) * n, *x = out + (first + f) * n;
            float *restrict dx = d_out + f * s->pitch, mean = out_norm[window + f].mean;
            Pull p = pull[window + f];
            for (count t = 0; t < n; t++)
                dx[t] = dy[t] * p.direct + (x[t] - mean) * p.spread + p.level;
            double both[2];
            centred_sums(both, dx, 0, dx, 0, n);
            d_bias[first + f] = both[0];
        }
        load_electrode(hidden, s, unit, in, norm);
        correlate(d_weight + first * inputs * taps, d_out, s->pitch, features, hidden, at,
                  inputs * taps, n);
        if (norm) {
            combine(gradient + first * n, n, features, reverse, 0, d_out, by_tap_at,
                    taps * features, n);
            for (count f = 0; f < features; f++)
                deactivate(gradient + (first + f) * n, sums + 2 * (first + f), in + (first + f) * n,
                           n, norm[window + f]);
        } else if (d_signal) {
            /* One output row would leave most of a tile idle, so each tap gets a row. */
            float *by_tap = hidden, *restrict dx = d_signal + unit * n;
            combine(by_tap, s->pitch, taps, reverse, 0, d_out, by_tap_at, features, n);
            memset(dx, 0, n * sizeof(float));
            for (count tap = 0; tap < taps; tap++)
                for (count t = 0; t < n; t++) dx[t] += by_tap[tap * s->pitch + t + tap - taps / 2];
        }
    }
}

/* Fills scratch with one feature of every electrode. */
static void load_feature(float *rows, const Shape *s, count unit, const float *in,
                         const Norm *norm) {
    count window = unit / s->features, f = unit % s->features, n = s->samples;
    for (count e = 0; e < s->electrodes; e++)
        activate(rows + e * s->pitch, in + ((window * s->electrodes + e) * s->features + f) * n, n,
                 norm[unit]);
}

/* `weight` is (window, filter, electrode). `out` is stored before its GELU, and summed after. */
void mix(const Shape *s, const float *in, const Norm *norm, const float *weight, float *out,
         double *sums) {
    count n = s->samples, features = s->features, at[s->electrodes];
    taps_of(at, s, s->electrodes, 1);
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * features; unit++) {
        count filter = unit / features * s->filters, first = filter * features + unit % features;
        float *hidden = scratch_row(s, 0);
        load_feature(hidden, s, unit, in, norm);
        combine(out + first * n, features * n, s->filters, weight + filter * s->electrodes, 0,
                hidden, at, s->electrodes, n);
        for (count k = 0; k < s->filters; k++) {
            count row = first + k * features;
            activate(hidden, out + row * n, n, (Norm){0, 1, 0});
            moments(sums + 2 * row, hidden, n);
        }
    }
}

/* `weight` is (window, electrode, filter), and `d_weight` (window, feature, filter, electrode). */
void mix_back(const Shape *s, const float *in, const Norm *norm, const float *weight,
              const float *out, const Norm *out_norm, const Pull *pull, const float *d_normed,
              float *gradient, float *d_weight, double *sums) {
    count n = s->samples, features = s->features, filters = s->filters;
    count electrodes = s->electrodes, at[filters + electrodes];
    taps_of(at, s, filters + electrodes, 1);
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * features; unit++) {
        count window = unit / features, f = unit % features;
        float *d_out = scratch_row(s, 0), *hidden = scratch_row(s, filters);
        for (count k = window * filters; k < (window + 1) * filters; k++) {
            const float *dy = d_normed + (k * features + f) * n, *x = out + (k * features + f) * n;
            float *restrict dx = d_out + k % filters * s->pitch, mean = out_norm[k].mean;
            Pull p = pull[k];
            for (count t = 0; t < n; t++)
                dx[t] = dy[t] * p.direct + (gelu(x[t]) - mean) * p.spread + p.level;
            for (count t = 0; t < n; t++) dx[t] *= gelu_slope(x[t]);
        }
        load_feature(hidden, s, unit, in, norm);
        correlate(d_weight + unit * filters * electrodes, d_out, s->pitch, filters, hidden, at,
                  electrodes, n);
        count first = window * electrodes * features + f;
        combine(gradient + first * n, features * n, electrodes,
                weight + window * electrodes * filters, 0, d_out, at, filters, n);
        for (count row = first; row < first + electrodes * features; row += features)
            deactivate(gradient + row * n, sums + 2 * row, in + row * n, n, norm[unit]);
    }
}

/* One filter of one window, normalised and laid out as (patch, feature, sample). `hidden` gets
   the rows before their norm. */
static void load_patches(float *patches, float *hidden, const Shape *s, count unit, const float *in,
                         Norm norm) {
    count n = s->samples, features = s->features;
    for (count f = 0; f < features; f++) {
        float *row = hidden + f * s->pitch;
        activate(row, in + (unit * features + f) * n, n, (Norm){0, 1, 0});
        for (count t = 0; t < n; t += PATCH) {
            float *restrict patch = patches + t * features + f * PATCH;
            for (int i = 0; i < PATCH; i++)
                patch[i] = (row[t + i] - norm.mean) * norm.scale + norm.shift;
        }
    }
}

/* Each filter's share in the tokens: `out` is (window, filter, width, patch). */
void project(const Shape *s, const float *in, const Norm *norm, const float *weight, float *out) {
    count length = s->features * PATCH, n_patches = s->samples / PATCH, at[n_patches];
    for (count p = 0; p < n_patches; p++) at[p] = p * length;
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * s->filters; unit++) {
        float *patches = spare(s);
        load_patches(patches, scratch_row(s, 0), s, unit, in, norm[unit]);
        correlate(out + unit * s->width * n_patches, weight + unit % s->filters * length,
                  s->filters * length, s->width, patches, at, n_patches, length);
    }
}

/* `d_tokens` is (window, patch, width), and `d_turned` is (window, width, patch). `d_weight` has a
   whole weight for each window. */
void project_back(const Shape *s, const float *in, const Norm *norm, const float *weight,
                  const float *d_tokens, const float *d_turned, float *d_normed, float *d_weight,
                  double *sums) {
    count n = s->samples, features = s->features, width = s->width, length = features * PATCH;
    count n_patches = n / PATCH, whole = s->filters * length, at[n_patches + width];
    for (count j = 0; j < n_patches + width; j++) at[j] = j * length;
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
    for (count unit = 0; unit < s->windows * s->filters; unit++) {
        count window = unit / s->filters, start = unit % s->filters * length;
        count tokens = window * n_patches * width;
        float *hidden = scratch_row(s, 0), *patches = spare(s), *slice = patches + features * n;
        load_patches(patches, hidden, s, unit, in, norm[unit]);
        combine(d_weight + window * width * whole + start, whole, width, d_turned + tokens, 0,
                patches, at, n_patches, length);
        /* In place, the weight's rows would all compete for the same lines of the cache. */
        for (count o = 0; o < width; o++)
            memcpy(slice + o * length, weight + o * whole + start, length * sizeof(float));
        combine(patches, length, n_patches, d_tokens + tokens, 0, slice, at, width, length);
        for (count f = 0; f < features; f++) {
            count row = unit * features + f;
            for (count t = 0; t < n; t += PATCH)
                memcpy(d_normed + row * n + t, patches + t * features + f * PATCH,
                       PATCH * sizeof(float));
            centred_sums(sums + 2 * row, d_normed + row * n, 0, hidden + f * s->pitch,
                         norm[unit].mean, n);
        }
    }
}
