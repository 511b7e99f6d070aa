// One faulty kernel for each thing that the simulator must report. Each has a switch that repairs
// it, which shows that the report is about that fault.
#include "harness.hpp"

namespace wavetile::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Faults : public Simulator {
 protected:
  template <class... Parameters>
  static void expect_fault(const std::string& finding, const std::string& place,
                           void (*kernel)(bool, Parameters...), unsigned threads,
                           std::type_identity_t<Parameters>... arguments) {
    EXPECT_EQ(launch(kernel, 2, threads, false, arguments...), "");
    EXPECT_THAT(launch(kernel, 1, threads, true, arguments...),
                AllOf(HasSubstr(finding), HasSubstr(place)));
  }
};

__global__ void reads_too_early(bool is_faulty) {
  unsigned char* lds = lds_allocate<512>();
  lds_store(dword(lds, threadIdx.x), 1);
  if (!is_faulty) __syncthreads();
  lds_load<int>(dword(lds, threadIdx.x % 64));
}

TEST_F(Faults, ReadAfterWriteRaceNamesKernelAndLane) {
  expect_fault("LDS race: reads byte 0, which thread 0 wrote", "lane 0 of wave 1", reads_too_early,
               128);
  EXPECT_THAT(launch(reads_too_early, 1, 128, true), HasSubstr("reads_too_early(bool)"));
}

__global__ void overwrites_too_early(bool is_faulty) {
  unsigned char* lds = lds_allocate<4>();
  if (threadIdx.x == 0) lds_store(lds, 1);
  __syncthreads();
  lds_load<int>(lds);
  if (!is_faulty) __syncthreads();
  if (threadIdx.x == 127) lds_store(lds, 2);
}

TEST_F(Faults, WriteAfterReadRace) {
  expect_fault("LDS race: writes byte 0, which thread 0 and others read", "lane 63 of wave 1",
               overwrites_too_early, 128);
}

__global__ void shares_a_byte(bool is_faulty) {
  lds_store(lds_allocate<64>() + (is_faulty ? threadIdx.x / 2 : threadIdx.x), char{1});
}

TEST_F(Faults, WriteAfterWriteRace) {
  expect_fault("LDS race: writes byte 0, which thread 0 wrote", "lane 1 of wave 0", shares_a_byte,
               64);
}

__global__ void trusts_a_wave_barrier(bool is_faulty) {
  unsigned char* lds = lds_allocate<512>();
  lds_store(dword(lds, threadIdx.x), 1);
  __builtin_amdgcn_wave_barrier();
  lds_load<int>(dword(lds, is_faulty ? threadIdx.x % 64 : threadIdx.x ^ 1));
}

TEST_F(Faults, AWaveBarrierOrdersOnlyItsWave) {
  expect_fault("LDS race", "lane 0 of wave 1", trusts_a_wave_barrier, 128);
}

__global__ void reads_what_nobody_wrote(bool is_faulty) {
  unsigned char* lds = lds_allocate<256>();
  if (!is_faulty || threadIdx.x != 9 || blockIdx.x + 1 < gridDim.x)
    lds_store(dword(lds, threadIdx.x), 1);
  __syncthreads();
  lds_load<int>(dword(lds, threadIdx.x));
}

TEST_F(Faults, ReadOfUnwrittenLds) {
  expect_fault("read of unwritten LDS at byte 36", "lane 9 of wave 0", reads_what_nobody_wrote, 64);
  // What an earlier workgroup left behind does not count as written.
  sim::settings().compute_units = 1;
  EXPECT_THAT(launch(reads_what_nobody_wrote, 2, 64, true), HasSubstr("workgroup (1, 0, 0)"));
}

__global__ void miscounts_loads(bool is_faulty, int* data) {
  unsigned char* lds = lds_allocate<512>();
  const int offset = static_cast<int>(4 * threadIdx.x);
  __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer_of(data, 256), lds, 4, offset, 0, 0, 0);
  __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer_of(data, 256), lds + 256, 4, offset, 0, 0, 0);
  __builtin_amdgcn_s_waitcnt(vmcnt_zero + 1);
  __builtin_amdgcn_s_barrier();
  lds_load<int>(dword(lds, 63 - threadIdx.x + (is_faulty ? 64 : 0)));
}

TEST_F(Faults, DirectToLdsLoadReadBeforeItsWait) {
  DeviceBuffer<int> data(64);
  expect_fault("direct-to-LDS load used before its wait: reads byte 508", "lane 0 of wave 0",
               miscounts_loads, 64, data.data());
}

__global__ void leaves_writes_pending(bool is_faulty) {
  lds_store(dword(lds_allocate<256>(), threadIdx.x), 1);
  __builtin_amdgcn_s_waitcnt(is_faulty ? vmcnt_zero : lgkmcnt_zero);
  __builtin_amdgcn_s_barrier();
}

TEST_F(Faults, BarrierWithLdsWritesPending) {
  expect_fault("barrier with LDS writes pending", "lane 0 of wave 0", leaves_writes_pending, 64);
}

__global__ void skips_the_barrier(bool is_faulty) {
  if (is_faulty && threadIdx.x == 70) return;
  __syncthreads();
}

__global__ void splits_a_wave(bool is_faulty) {
  if (threadIdx.x < (is_faulty ? 40 : 64)) {
    __syncthreads();
    return;
  }
  __syncthreads();
}

TEST_F(Faults, DivergentBarrier) {
  expect_fault("divergent barrier: exits", "lane 6 of wave 1", skips_the_barrier, 128);
  expect_fault("divergent barrier: waits", "lane 40 of wave 0", splits_a_wave, 128);
}

__global__ void stores_past_the_end(bool is_faulty, int* data) {
  global_store(data + threadIdx.x + (is_faulty ? 1 : 0), 1);
}

__global__ void overstates_a_buffer(bool is_faulty, int* data) {
  __builtin_amdgcn_raw_buffer_load_b32(buffer_of(data, is_faulty ? 512 : 256),
                                       static_cast<int>(8 * threadIdx.x), 0, 0);
}

__global__ void overruns_lds(bool is_faulty) {
  lds_store(dword(lds_allocate<256>(), threadIdx.x + (is_faulty ? 1 : 0)), 1);
}

TEST_F(Faults, AccessOutsideAnAllocation) {
  DeviceBuffer<int> data(64);
  const std::string finding = "access outside an allocation: 4 bytes at offset 256";
  expect_fault(finding, "lane 63 of wave 0", stores_past_the_end, 64, data.data());
  expect_fault(finding, "lane 32 of wave 0", overstates_a_buffer, 64, data.data());
  expect_fault(finding, "lane 63 of wave 0", overruns_lds, 64);
}

__global__ void loads_off_a_dword(bool is_faulty, char* data) {
  __builtin_amdgcn_raw_buffer_load_b128(buffer_of(data, 64), is_faulty ? 2 : 4, 0, 0);
}

__global__ void relies_on_soffset(bool is_faulty, char* data) {
  __builtin_amdgcn_raw_buffer_load_b32(buffer_of(data, 32), 16, is_faulty ? 16 : 8, 0);
}

TEST_F(Faults, AccessesThatHardwareMayTreatEitherWay) {
  DeviceBuffer<char> data(64);
  expect_fault("misaligned access", "lane 0", loads_off_a_dword, 1, data.data());
  expect_fault("ambiguous buffer access", "lane 0", relies_on_soffset, 1, data.data());
}

__global__ void uses_a_foreign_instruction(bool is_faulty) {
  if (!is_faulty) return;
  if (this_arch == Arch::gfx950) {
    __builtin_amdgcn_mfma_f32_16x16x8bf16(0, 0, Vec<float, 4>{}, 0, 0, 0);
  } else {
    __builtin_amdgcn_mfma_f32_16x16x32_f16(Vec<int, 4>{}, Vec<int, 4>{}, Vec<float, 4>{}, 0, 0, 0);
  }
}

TEST_F(Faults, InstructionThatTheTargetLacks) {
  expect_fault(
      detail::concat("missing instruction: ", name_of(this_arch), " has no v_mfma_f32_16x16x"),
      "lane 0 of wave 0", uses_a_foreign_instruction, 64);
}

__global__ void multiplies_in_half_a_wave(bool is_faulty) {
  if (is_faulty && threadIdx.x >= 32) return;
  __builtin_amdgcn_mfma_f32_16x16x4f32(0.0F, 0.0F, Vec<float, 4>{}, 0, 0, 0);
}

TEST_F(Faults, MatrixInstructionWithInactiveLanes) {
  if (this_arch == Arch::gfx906) GTEST_SKIP() << "gfx906 has no matrix unit";
  expect_fault("needs all 64 lanes, but has 32", "wave 0", multiplies_in_half_a_wave, 64);
}

__global__ void wants_too_much_lds(bool is_faulty) {
  constexpr int capacity = (this_arch == Arch::gfx950 ? 160 : 64) * 1024;
  is_faulty ? lds_allocate<capacity + 4>() : lds_allocate<capacity>();
}

TEST_F(Faults, TooMuchLds) { expect_fault("too much LDS", "lane 0", wants_too_much_lds, 64); }

TEST_F(Faults, TooManyThreads) {
  EXPECT_EQ(launch(skips_the_barrier, 1, 1024, false), "");
  EXPECT_THAT(launch(skips_the_barrier, 1, 1025, false),
              AllOf(HasSubstr("too many threads: 1025"), HasSubstr("skips_the_barrier")));
  EXPECT_THAT(launch(skips_the_barrier, 1U << 24, 256, false), HasSubstr("too many threads"));
}

__global__ void waits_for_all_workgroups(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) __builtin_amdgcn_s_sleep(1);
}

TEST_F(Faults, WaitingForAWorkgroupThatIsNotResident) {
  sim::settings().compute_units = 5;
  const auto run = [](unsigned workgroups) {
    DeviceBuffer<unsigned> arrived(std::vector{0U});
    return launch(waits_for_all_workgroups, workgroups, 1, arrived.data());
  };
  EXPECT_EQ(run(5), "");
  EXPECT_THAT(run(6), HasSubstr("deadlock"));
}

}  // namespace
}  // namespace wavetile::test
