// The kernels that a CUDA programmer would write for the rows of counted.py: 64 columns, which are
// 4 heads of 16, in blocks of 256 threads. They trust their ids, and a long segment is one warp's.

namespace {

__device__ int thread() { return blockIdx.x * 256 + threadIdx.x; }

__device__ float4 axpy(float a, float4 x, float4 y) {
  return {fmaf(a, x.x, y.x), fmaf(a, x.y, y.y), fmaf(a, x.z, y.z), fmaf(a, x.w, y.w)};
}

// 16 threads take four edges in turn, and each `kLanes` of them make one result.
template <int kLanes>
__device__ void dot(const int* __restrict__ src, const int* __restrict__ dst,
                    const float4* __restrict__ q, const float4* __restrict__ k,
                    float* __restrict__ out) {
  const int t = thread(), f = t & 15;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const int e = (t >> 4) * 4 + j;
    const float4 a = q[dst[e] * 16 + f], b = k[src[e] * 16 + f];
    float sum = fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, a.w * b.w)));
    for (int bit = 1; bit < kLanes; bit *= 2) sum += __shfl_xor_sync(~0U, sum, bit);
    if (f % kLanes == 0) out[e * (16 / kLanes) + f / kLanes] = sum;
  }
}

}  // namespace

extern "C" {

// 16 threads for a node.
__global__ void convolution(const int* __restrict__ offsets, const int* __restrict__ src,
                            const float* __restrict__ w, const float4* __restrict__ x,
                            float4* __restrict__ out) {
  const int t = thread(), n = t >> 4, f = t & 15;
  float4 sum = {};
#pragma unroll 4
  for (int e = offsets[n], end = offsets[n + 1]; e < end; ++e)
    sum = axpy(w[e], x[src[e] * 16 + f], sum);
  out[t] = sum;
}

// Two walks over a node's edges.
__global__ void attention(const int* __restrict__ offsets, const int* __restrict__ src,
                          const float* __restrict__ a, const float* __restrict__ b,
                          const float4* __restrict__ v, float4* __restrict__ out) {
  const int t = thread(), n = t >> 4, f = t & 15, h = f >> 2;
  const int first = offsets[n], end = offsets[n + 1];
  float own = b[n * 4 + h], top = -3e38F, total = 0;
  float4 sum = {};
#pragma unroll 4
  for (int e = first; e < end; ++e) top = fmaxf(top, a[src[e] * 4 + h]);
  top += own;
  top = fmaxf(top, 0.2F * top);
#pragma unroll 4
  for (int e = first; e < end; ++e) {
    const int u = src[e];
    const float z = a[u * 4 + h] + own, p = __expf(fmaxf(z, 0.2F * z) - top);
    total += p;
    sum = axpy(p, v[u * 16 + f], sum);
  }
  out[t] = axpy(end > first ? 1 / total : 0, sum, {});
}

__global__ void dot_row(const int* __restrict__ src, const int* __restrict__ dst,
                        const float4* __restrict__ q, const float4* __restrict__ k,
                        float* __restrict__ out) {
  dot<16>(src, dst, q, k, out);
}

__global__ void dot_heads(const int* __restrict__ src, const int* __restrict__ dst,
                          const float4* __restrict__ q, const float4* __restrict__ k,
                          float* __restrict__ out) {
  dot<4>(src, dst, q, k, out);
}

// 8 threads for a node.
__global__ void product(const int* __restrict__ offsets, const int* __restrict__ src,
                        const float* __restrict__ w, const float* __restrict__ x,
                        float* __restrict__ out) {
  const int t = thread(), n = t >> 3;
  float sum = 0;
#pragma unroll 1
  for (int e = offsets[n] + (t & 7), end = offsets[n + 1]; e < end; e += 8)
    sum = fmaf(w[e], x[src[e]], sum);
  for (int bit = 1; bit < 8; bit *= 2) sum += __shfl_xor_sync(~0U, sum, bit);
  if (t % 8 == 0) out[n] = sum;
}
}
