/* Arithmetic on rows of samples. Everything is vectorised along time, so any model size fits. */

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifndef LANES
#define LANES 4
#endif

/* Four rows by three vectors of sums, with their operands, fill the 16 registers of AVX2. */
enum { TALL = 4, WIDE = 3, COLUMN = WIDE * LANES, BLOCK = 960 };

typedef int64_t count;
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* A group norm for one window and feature: y = (x - mean) * scale + shift. */
typedef struct { float mean, scale, shift; } Norm;
/* Its backward pass: dx = dy * direct + (x - mean) * spread + level. */
typedef struct { float direct, spread, level; } Pull;

static inline count least(count a, count b) { return a < b ? a : b; }

static inline vector at_sample(const float *row, count t) { return *(const vector *)(row + t); }

static inline float clamp(float x, float limit) { return fmaxf(fminf(x, limit), -limit); }

static inline float quintic(float s, const float *c) {
    return ((((c[5] * s + c[4]) * s + c[3]) * s + c[2]) * s + c[1]) * s + c[0];
}

/* The exact GELU and its slope. Each rests on a minimax fit of 1/2 + x P(x²) / Q(x²), which is
   within 4e-7 of the normal distribution function or of the slope: float32's own rounding. */
static inline float gelu(float x) {
    static const float p[] = {3.989422454e-01f, 3.337227759e-02f, 4.650854516e-03f,
                              1.643222366e-04f, 6.360027469e-06f, 2.338672352e-08f};
    static const float q[] = {1.000000000e+00f, 2.503179835e-01f, 2.837871633e-02f,
                              1.858984546e-03f, 7.240037822e-05f, 1.216591212e-06f};
    float near = clamp(x, 5.4f), square = near * near;
    return x * (0.5f + near * (quintic(square, p) / quintic(square, q)));
}

static inline float gelu_slope(float x) {
    static const float p[] = {7.978845328e-01f, -3.074344312e-02f, 1.420917362e-02f,
                              2.418430223e-05f, 3.585057146e-05f,  1.908850345e-07f};
    static const float q[] = {1.000000000e+00f, 2.948056927e-01f, 4.106469939e-02f,
                              3.528762816e-03f, 1.935199086e-04f, 8.887476000e-06f};
    float near = clamp(x, 6.0f), square = near * near;
    return 0.5f + near * (quintic(square, p) / quintic(square, q));
}

static inline float total(vector v) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int lane = 0; lane < LANES; lane++) sum += v[lane];
    return sum;
}

static void activate(float *restrict out, const float *restrict x, count n, Norm norm) {
    for (count t = 0; t < n; t++) out[t] = gelu((x[t] - norm.mean) * norm.scale + norm.shift);
}

/* The sums of a, and of a * b, each about its own centre. */
static void centred_sums(double *sums, const float *a, float a_centre, const float *b,
                         float b_centre, count n) {
    vector plain[WIDE] = {{0}}, product[WIDE] = {{0}};
    count t = 0;
    for (; t + COLUMN <= n; t += COLUMN)
        for (int v = 0; v < WIDE; v++) {
            vector own = at_sample(a, t + v * LANES) - a_centre;
            plain[v] += own;
            product[v] += own * (at_sample(b, t + v * LANES) - b_centre);
        }
    sums[0] = total(plain[0] + plain[1] + plain[2]);
    sums[1] = total(product[0] + product[1] + product[2]);
    for (; t < n; t++) {
        sums[0] += a[t] - a_centre;
        sums[1] += (a[t] - a_centre) * (b[t] - b_centre);
    }
}

/* The sums of x and x². They are taken about a sample, so that an offset costs no precision. */
static void moments(double *sums, const float *x, count n) {
    double centre = x[n / 2];
    centred_sums(sums, x, centre, x, centre, n);
    sums[1] += centre * (2 * sums[0] + n * centre);
    sums[0] += n * centre;
}

/* Takes a gradient back through `activate`, as far as the norm's output, and sums for its Pull. */
static void deactivate(float *restrict gradient, double *sums, const float *restrict x, count n,
                       Norm norm) {
    for (count t = 0; t < n; t++)
        gradient[t] *= gelu_slope((x[t] - norm.mean) * norm.scale + norm.shift);
    centred_sums(sums, gradient, 0, x, norm.mean, n);
}

/* out[r][t] = bias[r] + the sum over j of weight[r][j] * in[at[j] + t], for n >= COLUMN.
   A last tile that is not whole repeats some work instead of needing code of its own. */
static void combine(float *out, count pitch, count rows, const float *weight, const float *bias,
                    const float *in, const count *at, count terms, count n) {
    for (count block = 0; block < n; block += BLOCK)
        for (count first = 0; first < rows; first += TALL) {
            count row[TALL];
            for (int r = 0; r < TALL; r++) row[r] = least(first + r, rows - 1);
            for (count next = block; next < least(block + BLOCK, n); next += COLUMN) {
                count t = least(next, n - COLUMN);
                vector sum[TALL][WIDE];
                for (int r = 0; r < TALL; r++)
                    for (int v = 0; v < WIDE; v++)
                        sum[r][v] = (vector){0} + (bias ? bias[row[r]] : 0);
                for (count j = 0; j < terms; j++) {
                    const vector *x = (const vector *)(in + at[j] + t);
                    for (int r = 0; r < TALL; r++)
                        for (int v = 0; v < WIDE; v++)
                            sum[r][v] += weight[row[r] * terms + j] * x[v];
                }
                for (int r = 0; r < TALL; r++)
                    for (int v = 0; v < WIDE; v++)
                        ((vector *)(out + row[r] * pitch + t))[v] = sum[r][v];
            }
        }
}

/* out[r][j] = the sum over t of a[r][t] * b[at[j] + t]. Both operands are padded with zeros to
   whole vectors. */
static void correlate(float *out, const float *a, count pitch, count rows, const float *b,
                      const count *at, count terms, count n) {
    for (count first = 0; first < rows; first += TALL) {
        vector kept[terms + WIDE][TALL];
        memset(kept, 0, sizeof kept);
        const float *own[TALL], *other[WIDE];
        for (int r = 0; r < TALL; r++) own[r] = a + least(first + r, rows - 1) * pitch;
        for (count block = 0; block < n; block += BLOCK)
            for (count j = 0; j < terms; j += WIDE) {
                vector sum[WIDE][TALL];
                for (int v = 0; v < WIDE; v++) {
                    other[v] = b + at[least(j + v, terms - 1)];
                    for (int r = 0; r < TALL; r++) sum[v][r] = kept[j + v][r];
                }
                for (count t = block; t < least(block + BLOCK, n); t += LANES)
                    for (int r = 0; r < TALL; r++)
                        for (int v = 0; v < WIDE; v++)
                            sum[v][r] += at_sample(own[r], t) * at_sample(other[v], t);
                for (int v = 0; v < WIDE; v++)
                    for (int r = 0; r < TALL; r++) kept[j + v][r] = sum[v][r];
            }
        for (int r = 0; r < least(TALL, rows - first); r++)
            for (count j = 0; j < terms; j++) out[(first + r) * terms + j] = total(kept[j][r]);
    }
}
