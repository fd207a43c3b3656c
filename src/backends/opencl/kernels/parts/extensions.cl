// The few operations that vendors spell differently. dialect.cpp chooses among them, and the plain tier gets none.

#ifdef NVIDIA_PTX
INLINE float low_half(uint word) {
  float x;
  __asm__("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }" : "=f"(x) : "r"(word));
  return x;
}
#else
INLINE float low_half(uint word) {
  ushort bits = word;
  return vload_half(0, (const half*)&bits);
}
#endif

INLINE uint half_bits(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

// The value of thread THREAD ^ distance, for a distance below SUBGROUP. All threads of a subgroup call together.
// A compiler may give a kernel a narrower subgroup than it asked for, and tell the host otherwise: Intel's for the CPU
// does if it cannot vectorise. The result is then NaN, so that the kernel is left out.
#define IF_WIDE_ENOUGH(shuffled) select(0x7fc00000U, shuffled, (uint)(get_max_sub_group_size() >= SUBGROUP))
#if defined(KHRONOS_SHUFFLE)
#define shuffle_xor(x, distance) IF_WIDE_ENOUGH(sub_group_shuffle_xor(x, distance))
#elif defined(INTEL_SHUFFLE)
#define shuffle_xor(x, distance) IF_WIDE_ENOUGH(intel_sub_group_shuffle_xor(x, distance))
#elif defined(QUALCOMM_SHUFFLE)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#pragma OPENCL EXTENSION cl_qcom_subgroup_shuffle : enable
#define shuffle_xor(x, distance) \
  IF_WIDE_ENOUGH(qcom_sub_group_shuffle_xor(x, distance, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, x))
#elif defined(NVIDIA_SHUFFLE)
INLINE uint shuffle_xor(uint x, uint distance) {
  __asm__ __volatile__("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(x) : "r"(distance));
  return x;
}
#else
#define shuffle_xor(x, distance) (x)
#endif

#ifdef PINS_SUBGROUPS
#define PINNED_SUBGROUP __attribute__((intel_reqd_sub_group_size(SUBGROUP)))
#else
#define PINNED_SUBGROUP
#endif

// `sum` plus the products of four signed bytes of inputs and four of codes, each code taken kCodeLift higher.
#ifdef QUALCOMM_DOT
enum { kCodeLift = 128 };  // its second operand is unsigned
#else
enum { kCodeLift = 0 };
#endif

#if defined(KHRONOS_DOT)
#define add_packed_dot(sum, inputs, codes) dot_acc_sat_4x8packed_ss_int(inputs, codes, sum)
#elif defined(QUALCOMM_DOT)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define add_packed_dot(sum, inputs, codes) qcom_dot8_acc(inputs, (codes) ^ 128 * kEachByte, sum)
#elif defined(ARM_ACCUMULATING_DOT)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define add_packed_dot(sum, inputs, codes) arm_dot_acc(as_char4(inputs), as_char4(codes), sum)
#elif defined(ARM_DOT)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define add_packed_dot(sum, inputs, codes) ((sum) + arm_dot(as_char4(inputs), as_char4(codes)))
#elif defined(NVIDIA_DOT)
INLINE int add_packed_dot(int sum, uint inputs, uint codes) {
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(inputs), "r"(codes));
  return sum;
}
#else
INLINE int add_packed_dot(int sum, uint inputs, uint codes) {  // for a software device, which stands in for others
  int4 products = convert_int4(as_char4(inputs)) * convert_int4(as_char4(codes));
  return sum + products.x + products.y + products.z + products.w;
}
#endif
